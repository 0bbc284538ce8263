// A read-only stand-in for a protobuf message, with protobuf's accessor names.
//
// A generated class would tie every plugin to one protobuf version and one std::string layout.
// Here the library hands over plain numbers and bytes, and the strings and lists that accessors
// return are built by the plugin's own copy of this code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "openatc/interface_version.h"

namespace domi {

// The fields of one message, by field number. This vtable is frozen.
class OPENATC_PLUGIN_API FieldSource {
 public:
  virtual ~FieldSource() = default;
  // 0 or 1 for a field that is not repeated. The other calls take an index below it.
  virtual int Count(int field) const = 0;
  virtual int64_t Integer(int field, int index) const = 0;
  virtual double Real(int field, int index) const = 0;
  // Valid until the next call.
  virtual const char* Bytes(int field, int index, size_t* size) const = 0;
  virtual std::shared_ptr<const FieldSource> Child(int field, int index) const = 0;
};

template <typename T>
class RepeatedField : public std::vector<T> {
 public:
  int size() const { return static_cast<int>(std::vector<T>::size()); }
  const T& Get(int index) const { return this->at(static_cast<size_t>(index)); }
};

class OPENATC_PLUGIN_API Message {
 public:
  Message() = default;
  explicit Message(std::shared_ptr<const FieldSource> source) : source_(std::move(source)) {}
  Message(const Message&) = default;
  Message& operator=(const Message&) = default;
  virtual ~Message() = default;

 protected:
  int Count(int field) const { return source_ ? source_->Count(field) : 0; }

  // Kept for the life of the message, so that references into it stay valid.
  template <typename T>
  const RepeatedField<T>& All(int field) const {
    std::shared_ptr<void>& slot = built_[std::make_pair(field, sizeof(std::string))];
    if (!slot) {
      const auto values = std::make_shared<RepeatedField<T>>();
      const int count = Count(field);
      for (int i = 0; i < count; ++i) values->push_back(Read(field, i, static_cast<T*>(nullptr)));
      slot = values;
    }
    return *static_cast<const RepeatedField<T>*>(slot.get());
  }

  template <typename T>
  const T& One(int field) const {
    static const T* const kAbsent = new T();
    return Count(field) == 0 ? *kAbsent : All<T>(field).front();
  }

 private:
  float Read(int field, int index, float* /*type*/) const {
    return static_cast<float>(source_->Real(field, index));
  }
  double Read(int field, int index, double* /*type*/) const { return source_->Real(field, index); }
  std::string Read(int field, int index, std::string* /*type*/) const {
    size_t size = 0;
    const char* bytes = source_->Bytes(field, index, &size);
    return {bytes, size};
  }
  template <typename T>
  typename std::enable_if<!std::is_class<T>::value, T>::type Read(int field, int index,
                                                                  T* /*type*/) const {
    return static_cast<T>(source_->Integer(field, index));
  }
  template <typename T>
  typename std::enable_if<std::is_class<T>::value, T>::type Read(int field, int index,
                                                                 T* /*type*/) const {
    return T(source_->Child(field, index));
  }

  std::shared_ptr<const FieldSource> source_;
  // By field and by string layout, in case one package mixes the two.
  mutable std::map<std::pair<int, size_t>, std::shared_ptr<void>> built_;
};

}  // namespace domi

// Define OPENATC_NO_PROTOBUF_ALIASES in a file that also includes the real protobuf.
#ifndef OPENATC_NO_PROTOBUF_ALIASES
namespace google {
namespace protobuf {
using Message = ::domi::Message;
template <typename T>
using RepeatedField = ::domi::RepeatedField<T>;
template <typename T>
using RepeatedPtrField = ::domi::RepeatedField<T>;
using int32 = int32_t;
using int64 = int64_t;
using uint32 = uint32_t;
using uint64 = uint64_t;
}  // namespace protobuf
}  // namespace google
#endif
