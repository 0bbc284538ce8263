// A node's attributes, by their position in REG_OP or by name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "exe_graph/runtime/continuous_vector.h"
#include "exe_graph/runtime/tensor.h"
#include "graph/ascend_string.h"

namespace gert {

// Every getter returns null for an attribute that is missing. The typed ones also return null
// for one of another type. Attributes that REG_OP does not declare come after those that it does.
class OPENATC_PLUGIN_API RuntimeAttrs {
 public:
  // A position or a name.
  class Key {
   public:
    template <typename T, typename = typename std::enable_if<std::is_integral<T>::value ||
                                                             std::is_enum<T>::value>::type>
    Key(T index) : index_(static_cast<size_t>(index)) {}
    Key(const char* name) : name_(ge::NameRef(name).c_str()) {}
    Key(const std::string& name) : name_(name.c_str()) {}

   private:
    friend class RuntimeAttrs;
    const char* name_ = nullptr;
    size_t index_ = 0;
  };

  enum class Kind : uint32_t {
    kAny,
    kInt,
    kFloat,
    kBool,
    kString,
    kType,
    kTensor,
    kListInt,
    kListFloat,
    kListBool,
    kListString,
    kListType,
    kListTensor,
    kBytes,
    kListListInt,
    kNamedAttrs,
    kListNamedAttrs
  };

  RuntimeAttrs(const RuntimeAttrs&) = delete;
  RuntimeAttrs& operator=(const RuntimeAttrs&) = delete;

  // The number of attributes that REG_OP declares.
  size_t GetAttrNum() const;

  // Unchecked: T is what the typed getter for the attribute points to.
  template <typename T>
  const T* GetAttrPointer(Key key) const {
    return Get<T>(key, Kind::kAny);
  }

  const int64_t* GetInt(Key key) const { return Get<int64_t>(key, Kind::kInt); }
  const float* GetFloat(Key key) const { return Get<float>(key, Kind::kFloat); }
  const bool* GetBool(Key key) const { return Get<bool>(key, Kind::kBool); }
  const char* GetStr(Key key) const { return Get<char>(key, Kind::kString); }
  const ge::DataType* GetType(Key key) const { return Get<ge::DataType>(key, Kind::kType); }
  const Tensor* GetTensor(Key key) const { return Get<Tensor>(key, Kind::kTensor); }

  template <typename T>
  using List = const TypedContinuousVector<T>*;
  List<int64_t> GetListInt(Key key) const { return GetList<int64_t>(key, Kind::kListInt); }
  List<float> GetListFloat(Key key) const { return GetList<float>(key, Kind::kListFloat); }
  List<bool> GetListBool(Key key) const { return GetList<bool>(key, Kind::kListBool); }
  List<const char*> GetListStr(Key key) const {
    return GetList<const char*>(key, Kind::kListString);
  }
  List<ge::DataType> GetListType(Key key) const {
    return GetList<ge::DataType>(key, Kind::kListType);
  }
  List<Tensor> GetListTensor(Key key) const { return GetList<Tensor>(key, Kind::kListTensor); }
  List<uint8_t> GetBytes(Key key) const { return GetList<uint8_t>(key, Kind::kBytes); }
  const ContinuousVectorVector* GetListListInt(Key key) const {
    return Get<ContinuousVectorVector>(key, Kind::kListListInt);
  }

 protected:
  RuntimeAttrs() = default;
  ~RuntimeAttrs() = default;

 private:
  const void* Find(Key key, Kind kind) const;

  template <typename T>
  const T* Get(Key key, Kind kind) const {
    return static_cast<const T*>(Find(key, kind));
  }
  template <typename T>
  List<T> GetList(Key key, Kind kind) const {
    return Get<TypedContinuousVector<T>>(key, kind);
  }
};

}  // namespace gert
