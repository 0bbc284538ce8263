// Each macro calls `m(type)` for its types, as in TF_CALL_float(REGISTER_MY_KERNEL).
#pragma once

#include "itex/core/utils/types.h"

#define TF_CALL_float(m) m(float)
#define TF_CALL_double(m) m(double)
#define TF_CALL_half(m) m(::Eigen::half)
#define TF_CALL_bfloat16(m) m(::Eigen::bfloat16)
#define TF_CALL_int8(m) m(::itex::int8)
#define TF_CALL_int16(m) m(::itex::int16)
#define TF_CALL_int32(m) m(::itex::int32)
#define TF_CALL_int64(m) m(::itex::int64)
#define TF_CALL_uint8(m) m(::itex::uint8)
#define TF_CALL_uint16(m) m(::itex::uint16)
#define TF_CALL_uint32(m) m(::itex::uint32)
#define TF_CALL_uint64(m) m(::itex::uint64)
#define TF_CALL_bool(m) m(bool)
#define TF_CALL_complex64(m) m(::itex::complex64)
#define TF_CALL_complex128(m) m(::itex::complex128)

// clang-format off
#define TF_CALL_CPU_NUMBER_TYPES(m) TF_CALL_float(m) TF_CALL_bfloat16(m) TF_CALL_half(m)
#define TF_CALL_CPU_NUMBER_TYPES_WITHOUT_HALF(m) TF_CALL_float(m) TF_CALL_bfloat16(m)
#define TF_CALL_FLOAT_TYPES(m) TF_CALL_CPU_NUMBER_TYPES(m) TF_CALL_double(m)
#define TF_CALL_GPU_NUMBER_TYPES(m) TF_CALL_CPU_NUMBER_TYPES(m)
#define TF_CALL_INTEGRAL_TYPES(m)                                      \
  TF_CALL_int8(m) TF_CALL_int16(m) TF_CALL_int32(m) TF_CALL_int64(m)   \
  TF_CALL_uint8(m) TF_CALL_uint16(m) TF_CALL_uint32(m) TF_CALL_uint64(m)
#define TF_CALL_REAL_NUMBER_TYPES(m) \
  TF_CALL_INTEGRAL_TYPES(m) TF_CALL_CPU_NUMBER_TYPES(m) TF_CALL_double(m)
#define TF_CALL_COMPLEX_TYPES(m) TF_CALL_complex64(m) TF_CALL_complex128(m)
#define TF_CALL_NUMBER_TYPES(m) TF_CALL_REAL_NUMBER_TYPES(m) TF_CALL_COMPLEX_TYPES(m)
#define TF_CALL_POD_TYPES(m) TF_CALL_NUMBER_TYPES(m) TF_CALL_bool(m)
#define TF_CALL_ALL_TYPES(m) TF_CALL_POD_TYPES(m)
// No tensor of a model has these.
#define TF_CALL_qint8(m)
#define TF_CALL_quint8(m)
#define TF_CALL_qint32(m)
#define TF_CALL_QUANTIZED_TYPES(m)
// clang-format on
