#include "opp/index/lookup.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "opp/movement/strided_copy.h"
#include "opp/shape/rules.h"

namespace openatc {
namespace {

Status OutOfRange(int64_t index, DimsRef dims, int axis) {
  return Invalid("index {} is out of range [{}, {}] for axis {} of {}", index, -dims[axis],
                 dims[axis] - 1, axis, ToString(dims))
      .Fix("check the inputs that the indices come from");
}

bool Wrap(int64_t index, int64_t size, int64_t& position) {
  position = index < 0 ? index + size : index;
  return position >= 0 && position < size;
}

using RowGather = void (*)(const std::byte* from, const int64_t* positions, int64_t count,
                           size_t bytes, std::byte* to);

// A size that the compiler knows turns the copy into one move. 0 stands for any other size.
template <size_t kBytes>
void GatherRow(const std::byte* from, const int64_t* positions, int64_t count, size_t bytes,
               std::byte* to) {
  if (kBytes != 0) bytes = kBytes;
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + (i * bytes), from + (positions[i] * bytes), bytes);
  }
}

RowGather SelectRowGather(size_t bytes) {
  switch (bytes) {
    case 1:
      return GatherRow<1>;
    case 2:
      return GatherRow<2>;
    case 4:
      return GatherRow<4>;
    case 8:
      return GatherRow<8>;
    case 16:
      return GatherRow<16>;
    default:
      return GatherRow<0>;
  }
}

}  // namespace

Status ResolveAlongAxis(const Tensor& indices, DimsRef dims, int axis, int64_t* positions) {
  return Dispatch<int64_t, int32_t>(indices.dtype(), [&]<typename T>(T) {
    const int64_t size = dims[axis];
    for (const T index : indices.values<T>()) {
      if (!Wrap(index, size, *positions++)) return OutOfRange(index, dims, axis);
    }
    return OkStatus();
  });
}

Status ResolveElements(const Tensor& indices, DimsRef dims, int axis, int64_t* positions) {
  RETURN_IF_ERROR(ResolveAlongAxis(indices, dims, axis, positions));
  Window others = Window::Dense(dims);
  const int64_t axis_stride = std::exchange(others.strides[axis], 0);
  const int64_t columns = indices.dim(-1);
  const int64_t column_stride = others.strides.back();
  for (int64_t row = 0; row < indices.size(); row += columns) {
    const int64_t base = others.Locate(indices.dims(), row);
    for (int64_t i = 0; i < columns; ++i) {
      positions[row + i] = base + (i * column_stride) + (positions[row + i] * axis_stride);
    }
  }
  return OkStatus();
}

Status ResolveTuples(const Tensor& indices, DimsRef dims, int batch_rank, int64_t* positions) {
  const int end_axis = batch_rank + static_cast<int>(indices.dim(-1));
  const int64_t batches = Product(dims.take_front(batch_rank));
  const int64_t per_batch = Product(indices.dims().drop_front(batch_rank).drop_back());
  return Dispatch<int64_t, int32_t>(indices.dtype(), [&]<typename T>(T) {
    const T* index = indices.data<T>();
    for (int64_t i = 0; i < batches * per_batch; ++i) {
      int64_t block = batch_rank == 0 ? 0 : i / per_batch;
      for (int axis = batch_rank; axis < end_axis; ++axis, ++index) {
        int64_t position = 0;
        if (!Wrap(*index, dims[axis], position)) return OutOfRange(*index, dims, axis);
        block = (block * dims[axis]) + position;
      }
      positions[i] = block;
    }
    return OkStatus();
  });
}

Result<Shape> SelectedElements(const OperandContext& c) {
  const Shape& data = c.shape(0);
  const Shape& indices = c.shape(1);
  ASSIGN_OR_RETURN(const int axis, AxisOf(c));
  RETURN_IF_ERROR(ExpectRank(c, 1, data.rank(), "indices"));
  for (int i = 0; i < data.rank(); ++i) {
    if (i != axis && ProvablyAtLeast(indices[i], data[i] + 1)) {
      return Invalid("indices {} reach past the data {} on axis {}", indices, data, i);
    }
  }
  return indices;
}

Result<Shape> SelectedBlocks(const OperandContext& c, int64_t batch_rank) {
  const Shape& data = c.shape(0);
  Shape indices = c.shape(1);
  if (batch_rank < 0 || batch_rank >= std::min(data.rank(), indices.rank())) {
    return Invalid("the data {} and indices {} must each have an axis after {} batch axes", data,
                   indices, batch_rank);
  }
  for (int i = 0; i < batch_rank; ++i) {
    if (ProvablyDiffer(data[i], indices[i])) {
      return Invalid("the data {} and indices {} differ on batch axis {}", data, indices, i);
    }
    indices.Set(i, Merge(indices[i], data[i]));
  }
  if (!indices[-1].is_constant()) return Shape::Unranked();
  if (indices[-1].value() > data.rank() - batch_rank) {
    return Invalid("indices {} have more coordinates than the data {} has axes", indices, data);
  }
  return indices.DropBack(1).Append(
      data.DropFront(static_cast<int>(batch_rank + indices[-1].value())));
}

BlockLayout BlockLayout::Around(DType dtype, DimsRef dims, int axis) {
  return {.outer = Product(dims.take_front(axis)),
          .size = dims[axis],
          .block_bytes = Product(dims.drop_front(axis + 1)) * SizeOf(dtype)};
}

void GatherBlocks(const std::byte* from, const BlockLayout& layout, ArrayRef<int64_t> positions,
                  std::byte* to, ThreadPool& pool) {
  const auto count = static_cast<int64_t>(positions.size());
  const size_t bytes = layout.block_bytes;
  if (count == 0 || bytes == 0) return;
  const RowGather gather = SelectRowGather(bytes);
  const auto cost = static_cast<int64_t>(1 + (bytes / 8));
  pool.ParallelFor(layout.outer * count, cost, [&](int64_t begin, int64_t end) {
    int64_t first = begin % count;
    for (int64_t row = begin / count; begin < end; ++row, first = 0) {
      const int64_t length = std::min(count - first, end - begin);
      gather(from + (row * layout.size * bytes), &positions[first], length, bytes,
             to + (begin * bytes));
      begin += length;
    }
  });
}

}  // namespace openatc
