// Element types and devices. Eigen is not needed; code that has Eigen/Core includes it first.
#pragma once

#include <complex>
#include <ostream>
#include <string>
#include <vector>

#include "openatc/half_types.h"
#include "tensorflow/c/tf_datatype.h"

namespace Eigen {
#ifndef EIGEN_WORLD_VERSION
using half = openatc::Half;
using bfloat16 = openatc::BrainFloat;
#endif
struct ThreadPoolDevice;
struct GpuDevice;
}  // namespace Eigen

namespace itex {

using std::string;
using int8 = int8_t;
using int16 = int16_t;
using int32 = int32_t;
using int64 = int64_t;
using uint8 = uint8_t;
using uint16 = uint16_t;
using uint32 = uint32_t;
using uint64 = uint64_t;
using complex64 = std::complex<float>;
using complex128 = std::complex<double>;
using Eigen::bfloat16;
using Eigen::half;

using CPUDevice = Eigen::ThreadPoolDevice;
using GPUDevice = Eigen::GpuDevice;

constexpr const char* DEVICE_CPU = "cpu";
constexpr const char* DEVICE_GPU = "opencl";
constexpr const char* DEVICE_CUDA = "cuda";  // ITEX has no such device

#define OPENATC_ITEX_ROW(name, number, onnx, type, size) DT_##name = (number),
enum DataType { OPENATC_TF_FOR_EACH_TYPE(OPENATC_ITEX_ROW) DT_INVALID = 0 };
#undef OPENATC_ITEX_ROW

using DataTypeVector = std::vector<DataType>;

template <typename T>
struct DataTypeToEnum;
template <typename T>
struct DataTypeToEnum<const T> : DataTypeToEnum<T> {};
template <DataType>
struct EnumToDataType;

#define OPENATC_ITEX_ROW(name, number, onnx, type, size)                      \
  template <>                                                                 \
  struct DataTypeToEnum<type> : std::integral_constant<DataType, DT_##name> { \
    static constexpr DataType v() { return DT_##name; }                       \
  };                                                                          \
  template <>                                                                 \
  struct EnumToDataType<DT_##name> {                                          \
    using Type = type;                                                        \
  };
OPENATC_TF_FOR_EACH_TYPE(OPENATC_ITEX_ROW)
#undef OPENATC_ITEX_ROW

namespace internal {

struct ElementType {
  DataType id;
  openatc_dtype dtype;
  const char* name;
  int size;
};

template <typename Matches>
ElementType FindType(Matches matches) {
#define OPENATC_ITEX_ROW(name, number, onnx, type, size) {DT_##name, OPENATC_##onnx, #type, size},
  const ElementType types[] = {OPENATC_TF_FOR_EACH_TYPE(OPENATC_ITEX_ROW)};
#undef OPENATC_ITEX_ROW
  for (const ElementType& type : types) {
    if (matches(type)) return type;
  }
  return {DT_INVALID, OPENATC_UNDEFINED, "invalid", 0};
}

inline ElementType Describe(DataType id) {
  return FindType([id](const ElementType& type) { return type.id == id; });
}
inline DataType TypeNumbered(int64_t dtype) {
  return FindType([dtype](const ElementType& type) { return type.dtype == dtype; }).id;
}

}  // namespace internal

inline std::string DataTypeString(DataType id) { return internal::Describe(id).name; }
inline int DataTypeSize(DataType id) { return internal::Describe(id).size; }

}  // namespace itex
