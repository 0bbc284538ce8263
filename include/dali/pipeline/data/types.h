// The types of elements and of arguments.
#pragma once

#include <ostream>
#include <string>
#include <type_traits>

#include "dali/core/static_switch.h"
#include "dali/pipeline/data/backend.h"

#if OPENATC_DALI_IS_CURRENT
#include <optional>
#endif

namespace OPENATC_DALI_NAMESPACE {

enum DALIDataType : int {
  DALI_NO_TYPE = -1,
  DALI_UINT8,
  DALI_UINT16,
  DALI_UINT32,
  DALI_UINT64,
  DALI_INT8,
  DALI_INT16,
  DALI_INT32,
  DALI_INT64,
  DALI_FLOAT16,
  DALI_FLOAT,
  DALI_FLOAT64,
  DALI_BOOL,
  // Only arguments have these.
  DALI_STRING,
  DALI_BOOL_VEC,
  DALI_INT_VEC,
  DALI_STRING_VEC,
  DALI_FLOAT_VEC,
  DALI_DATA_TYPE,
  DALI_TENSOR_LAYOUT,
  DALI_INT64_VEC
};

template <typename T>
struct type2id;
template <typename T>
struct type2id<const T> : type2id<T> {};
// clang-format off
template <> struct type2id<uint8_t> : std::integral_constant<DALIDataType, DALI_UINT8> {};
template <> struct type2id<uint16_t> : std::integral_constant<DALIDataType, DALI_UINT16> {};
template <> struct type2id<uint32_t> : std::integral_constant<DALIDataType, DALI_UINT32> {};
template <> struct type2id<uint64_t> : std::integral_constant<DALIDataType, DALI_UINT64> {};
template <> struct type2id<int8_t> : std::integral_constant<DALIDataType, DALI_INT8> {};
template <> struct type2id<int16_t> : std::integral_constant<DALIDataType, DALI_INT16> {};
template <> struct type2id<int32_t> : std::integral_constant<DALIDataType, DALI_INT32> {};
template <> struct type2id<int64_t> : std::integral_constant<DALIDataType, DALI_INT64> {};
template <> struct type2id<float16> : std::integral_constant<DALIDataType, DALI_FLOAT16> {};
template <> struct type2id<float> : std::integral_constant<DALIDataType, DALI_FLOAT> {};
template <> struct type2id<double> : std::integral_constant<DALIDataType, DALI_FLOAT64> {};
template <> struct type2id<bool> : std::integral_constant<DALIDataType, DALI_BOOL> {};
// clang-format on

namespace detail {

struct ElementType {
  openatc_dtype dtype;
  size_t size;
  const char* name;
};

inline ElementType Describe(DALIDataType id) {
  const ElementType types[] = {
      {OPENATC_U8, 1, "uint8"},   {OPENATC_U16, 2, "uint16"}, {OPENATC_U32, 4, "uint32"},
      {OPENATC_U64, 8, "uint64"}, {OPENATC_I8, 1, "int8"},    {OPENATC_I16, 2, "int16"},
      {OPENATC_I32, 4, "int32"},  {OPENATC_I64, 8, "int64"},  {OPENATC_F16, 2, "float16"},
      {OPENATC_F32, 4, "float"},  {OPENATC_F64, 8, "double"}, {OPENATC_BOOL, 1, "bool"}};
  const bool is_element = id >= DALI_UINT8 && id <= DALI_BOOL;
  return is_element ? types[id] : ElementType{OPENATC_UNDEFINED, 0, "no type"};
}

inline DALIDataType TypeNumbered(int64_t dtype) {
  std::string known;
  for (int number = DALI_NO_TYPE; number <= DALI_BOOL; ++number) {
    const ElementType type = Describe(static_cast<DALIDataType>(number));
    if (type.dtype == dtype) return static_cast<DALIDataType>(number);
    if (type.size > 0) known += make_string(known.empty() ? "" : ", ", type.name);
  }
  Fail("DALI has no counterpart of ONNX's element type ", dtype, "; it has ", known);
}

}  // namespace detail

inline std::ostream& operator<<(std::ostream& out, DALIDataType id) {
  return out << detail::Describe(id).name;
}
inline std::string to_string(DALIDataType id) { return detail::Describe(id).name; }

class TypeInfo {
 public:
  TypeInfo(DALIDataType id = DALI_NO_TYPE) : id_(id), size_(detail::Describe(id).size) {}
  template <typename T>
  static TypeInfo Create() {
    return TypeInfo(type2id<T>::value);
  }
  template <typename T>
  void SetType() {
    *this = Create<T>();
  }

  DALIDataType id() const { return id_; }
  size_t size() const { return size_; }
  std::string name() const { return to_string(id_); }

  template <typename ToBackend, typename FromBackend>
  void Copy(void* to, const void* from, Index count, cudaStream_t stream,
            bool /*use_copy_kernel*/ = false) const {
    detail::Memory<ToBackend, FromBackend>::Copy(to, from, static_cast<size_t>(count) * size_,
                                                 stream);
  }
#if OPENATC_DALI_IS_CURRENT
  // A model has one GPU, so the devices' numbers say nothing.
  template <typename ToBackend, typename FromBackend>
  void Copy(void* to, std::optional<int> /*to_device*/, const void* from,
            std::optional<int> /*from_device*/, Index count, cudaStream_t stream,
            bool /*use_copy_kernel*/ = false) const {
    Copy<ToBackend, FromBackend>(to, from, count, stream);
  }
#endif

  friend bool operator==(const TypeInfo& a, const TypeInfo& b) { return a.id_ == b.id_; }
  friend bool operator!=(const TypeInfo& a, const TypeInfo& b) { return a.id_ != b.id_; }

 private:
  DALIDataType id_;
  size_t size_;
};

class TypeTable {
 public:
  template <typename T>
  static DALIDataType GetTypeID() {
    return type2id<T>::value;
  }
  template <typename T>
  static DALIDataType GetTypeId() {
    return type2id<T>::value;
  }
  template <typename T>
  static std::string GetTypeName() {
    return to_string(GetTypeID<T>());
  }
  static TypeInfo GetTypeInfo(DALIDataType id) { return id; }
  template <typename T>
  static TypeInfo GetTypeInfo() {
    return GetTypeID<T>();
  }
  template <typename T>
  static TypeInfo GetTypeInfoFromStatic() {
    return GetTypeID<T>();
  }
};

template <typename T>
bool IsType(const TypeInfo& type) {
  return type.id() == type2id<T>::value;
}
inline bool IsValidType(const TypeInfo& type) { return type.size() > 0; }
inline bool IsFloatingPoint(DALIDataType id) { return id >= DALI_FLOAT16 && id <= DALI_FLOAT64; }
inline bool IsIntegral(DALIDataType id) {
  return (id >= DALI_UINT8 && id <= DALI_INT64) || id == DALI_BOOL;
}

}  // namespace OPENATC_DALI_NAMESPACE

#if OPENATC_DALI_IS_CURRENT
// They belong to DALI's C interface, and so are global too.
using daliDataType_t = dali::DALIDataType;
// NOLINTBEGIN(google-global-names-in-headers, misc-unused-using-decls)
using dali::DALI_NO_TYPE, dali::DALI_UINT8, dali::DALI_UINT16, dali::DALI_UINT32, dali::DALI_UINT64,
    dali::DALI_INT8, dali::DALI_INT16, dali::DALI_INT32, dali::DALI_INT64, dali::DALI_FLOAT16,
    dali::DALI_FLOAT, dali::DALI_FLOAT64, dali::DALI_BOOL, dali::DALI_STRING, dali::DALI_BOOL_VEC,
    dali::DALI_INT_VEC, dali::DALI_STRING_VEC, dali::DALI_FLOAT_VEC, dali::DALI_DATA_TYPE,
    dali::DALI_TENSOR_LAYOUT, dali::DALI_INT64_VEC;
// NOLINTEND(google-global-names-in-headers, misc-unused-using-decls)
#endif

#define DALI_TYPE_SWITCH(id, name, ...)                                                         \
  TYPE_SWITCH(id, ::dali::type2id, name,                                                        \
              (uint8_t, uint16_t, uint32_t, uint64_t, int8_t, int16_t, int32_t, int64_t, float, \
               double, bool),                                                                   \
              (__VA_ARGS__), (DALI_FAIL(::dali::make_string("it does not take ", id));))
