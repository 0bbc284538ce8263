#include "feeds/conversion.h"

#include "graph/data/scalar.h"

namespace openatc {

bool Converts(DType from, DType to) {
  return (kFloatTypes.Has(from) && kFloatTypes.Has(to)) ||
         (kIntegerTypes.Has(from) && kIntegerTypes.Has(to));
}

Result<Tensor> ConvertArray(const Tensor& array, DType dtype) {
  if (array.dtype() == dtype) return array;
  ASSIGN_OR_RETURN(Tensor converted, Tensor::Allocate(dtype, array.dims()));
  for (int64_t i = 0; i < array.size(); ++i) {
    if (kFloatTypes.Has(dtype)) {
      WriteDouble(dtype, converted.raw(), i, array.DoubleAt(i));
      continue;
    }
    WriteInt(dtype, converted.raw(), i, array.IntAt(i));
    if (converted.IntAt(i) != array.IntAt(i)) {
      return Invalid("{} does not fit in {}", array.IntAt(i), dtype).Fix("correct the data");
    }
  }
  return converted;
}

}  // namespace openatc
