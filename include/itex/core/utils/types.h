// Element types and devices.
#pragma once

#include <complex>
#include <ostream>
#include <string>
#include <vector>

#include "itex/core/utils/eigen.h"
#include "itex/core/utils/gtl/inlined_vector.h"
#include "itex/core/utils/macros.h"
#include "tensorflow/c/tf_datatype.h"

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

using StringPiece = std::string;

constexpr int32 kint32min = INT32_MIN;
constexpr int32 kint32max = INT32_MAX;
constexpr int64 kint64min = INT64_MIN;
constexpr int64 kint64max = INT64_MAX;

// Kernels name the quantised types, but no tensor of a model has one.
template <typename Stored>
struct Quantized {
  Stored value;
};
using qint8 = Quantized<int8>;
using quint8 = Quantized<uint8>;
using qint32 = Quantized<int32>;

using CPUDevice = Eigen::ThreadPoolDevice;
using GPUDevice = Eigen::GpuDevice;

constexpr const char* DEVICE_CPU = "cpu";
constexpr const char* DEVICE_GPU = "opencl";
constexpr const char* DEVICE_CUDA = "cuda";  // ITEX has no such device

#define OPENATC_ITEX_ROW(name, number, onnx, type, size) DT_##name = (number),
enum DataType {
  OPENATC_TF_FOR_EACH_TYPE(OPENATC_ITEX_ROW) DT_INVALID = 0,
  DT_QINT8 = 11,
  DT_QUINT8 = 12,
  DT_QINT32 = 13,
  DT_QINT16 = 15,
  DT_QUINT16 = 16
};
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
OPENATC_ITEX_ROW(QINT8, , , qint8, )
OPENATC_ITEX_ROW(QUINT8, , , quint8, )
OPENATC_ITEX_ROW(QINT32, , , qint32, )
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
