#ifndef OPENATC_TENSORFLOW_TF_DATATYPE_H_
#define OPENATC_TENSORFLOW_TF_DATATYPE_H_

#include "openatc/model_c.h"
#include "tensorflow/c/c_api_macros.h"

/* The element types that both TensorFlow and a kernel know: TensorFlow's name and number, ONNX's
 * name, the name in a spec string, and the size. */
/* clang-format off */
#define OPENATC_TF_FOR_EACH_TYPE(row)            \
  row(FLOAT, 1, F32, float, 4)                   \
  row(DOUBLE, 2, F64, double, 8)                 \
  row(INT32, 3, I32, int32, 4)                   \
  row(UINT8, 4, U8, uint8, 1)                    \
  row(INT16, 5, I16, int16, 2)                   \
  row(INT8, 6, I8, int8, 1)                      \
  row(COMPLEX64, 8, C64, complex64, 8)           \
  row(INT64, 9, I64, int64, 8)                   \
  row(BOOL, 10, BOOL, bool, 1)                   \
  row(BFLOAT16, 14, BF16, bfloat16, 2)           \
  row(UINT16, 17, U16, uint16, 2)                \
  row(COMPLEX128, 18, C128, complex128, 16)      \
  row(HALF, 19, F16, half, 2)                    \
  row(UINT32, 22, U32, uint32, 4)                \
  row(UINT64, 23, U64, uint64, 8)
/* clang-format on */

#define OPENATC_TF_ROW(name, number, onnx, spec, size) TF_##name = (number),
typedef enum TF_DataType { OPENATC_TF_FOR_EACH_TYPE(OPENATC_TF_ROW) TF_COMPLEX = 8 } TF_DataType;
#undef OPENATC_TF_ROW

#endif /* OPENATC_TENSORFLOW_TF_DATATYPE_H_ */
