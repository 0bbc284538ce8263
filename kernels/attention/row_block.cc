#include "kernels/attention/row_block.h"

namespace openatc {

KeyRows RowBlock::Read(const HeadArray<const float>& floats,
                       const HeadArray<const uint16_t>& halves, int64_t first, int64_t keys,
                       int64_t columns, float* room) const {
  if (args->widen == nullptr) {
    return {floats.Row(batch, key_head, first), floats.row_stride, floats.column_stride};
  }
  const uint16_t* const from = halves.Row(batch, key_head, first);
  if (halves.column_stride != 1 && halves.row_stride == 1) {
    for (int64_t column = 0; column < columns; ++column) {
      args->widen(from + (column * halves.column_stride), room + (column * keys), keys);
    }
    return {room, 1, keys};
  }
  // As many at a time as lie side by side.
  int64_t run = halves.column_stride == 1 ? columns : 1;
  if (halves.column_stride == 1 && halves.row_stride == columns) run = keys * columns;
  for (int64_t i = 0; i < keys * columns; i += run) {
    args->widen(from + (i / columns * halves.row_stride) + (i % columns * halves.column_stride),
                room + i, run);
  }
  return {room, columns, 1};
}

}  // namespace openatc
