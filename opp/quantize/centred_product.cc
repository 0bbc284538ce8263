// The kernel multiplies unsigned bytes by signed ones. An operand of the other kind moves by 128,
// and so does its zero point.
#include "opp/quantize/centred_product.h"

#include <algorithm>
#include <numeric>

#include "opp/elementwise/map_elements.h"

namespace openatc {
namespace {

// Unsigned, since sums wrap around.
struct RowTerms {
  uint32_t zero_point;
  uint32_t centred_sum;
};

}  // namespace

CentredProduct::CentredProduct(int64_t rows, int64_t k, int threads)
    : rows_(rows),
      k_(k),
      packed_bytes_(RoundUpTo(PackedIntSize(k, kColumnStep), kTensorAlignment)),
      worker_bytes_(packed_bytes_ + IntGemmScratchBytes(rows, k)),
      terms_at_(threads * worker_bytes_),
      bytes_at_(terms_at_ + (rows * static_cast<int64_t>(sizeof(RowTerms)))),
      stride_(RoundUpTo(k, kIntStep)) {}

void CentredProduct::StageRow(const Tensor& a, int64_t row, int32_t zero_point,
                              uint8_t* scratch) const {
  const uint8_t shift = a.dtype() == DType::kI8 ? 128 : 0;
  const uint8_t* from = a.raw<uint8_t>() + (row * k_);
  uint8_t* to = scratch + bytes_at_ + (row * stride_);
  MapElements(to, k_, [=](int64_t i) { return from[i] ^ shift; });
  std::fill(to + k_, to + stride_, 0);
  const uint32_t moved = zero_point + shift;
  reinterpret_cast<RowTerms*>(scratch + terms_at_)[row] = {
      moved, std::accumulate(to, to + k_, uint32_t{0}) - (static_cast<uint32_t>(k_) * moved)};
}

void CentredProduct::RunTile(const Tile& tile, int worker, uint8_t* scratch) const {
  const int64_t columns = tile.b.n;
  auto* packed = reinterpret_cast<int8_t*>(scratch + (worker * worker_bytes_));
  int32_t column_sums[kColumnStep];
  PackInts(tile.b, packed, column_sums);
  uint32_t zero_points[kColumnStep];
  for (int64_t j = 0; j < columns; ++j) {
    zero_points[j] = tile.b_zero_points[j] - (tile.b.is_unsigned ? 128 : 0);
  }

  const RowTerms* terms = reinterpret_cast<RowTerms*>(scratch + terms_at_) + tile.first_row;
  const uint8_t* a = scratch + bytes_at_ + (tile.first_row * stride_);
  auto* own = reinterpret_cast<std::byte*>(packed + packed_bytes_);
  IntGemm({tile.rows, columns, k_, a, stride_, packed, own}, [&](const IntSums& sums) {
    for (int64_t i = 0; i < sums.block.rows; ++i) {
      const RowTerms row = terms[sums.block.row + i];
      const int32_t* from = sums.data + (i * IntSums::kStride);
      MapElements(tile.y + ((sums.block.row + i) * tile.y_stride), columns, [&](int64_t j) {
        return from[j] - (row.zero_point * column_sums[j]) - (row.centred_sum * zero_points[j]);
      });
    }
  });
}

}  // namespace openatc
