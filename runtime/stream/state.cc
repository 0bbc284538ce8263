#include "runtime/stream/state.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/quote.h"
#include "graph/data/buffer_pool.h"
#include "graph/data/scalar.h"

namespace openatc {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
// Each step reads all the caches, and from about this size on their pages overflow the TLB.
constexpr size_t kMinHugeBlockBytes = 8 * kHugePageBytes;

Result<std::shared_ptr<void>> AllocateBlock(size_t bytes) {
  ASSIGN_OR_RETURN(std::shared_ptr<void> block,
                   BufferPool::EvenIfIdleMustGo([&] { return AllocateBytes(bytes); }));
  void* start = block.get();
  if (bytes >= kMinHugeBlockBytes && std::align(kHugePageBytes, kHugePageBytes, start, bytes)) {
    madvise(start, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  }
  return block;
}

Dims WithSize(DimsRef dims, int axis, int64_t size) {
  Dims changed(dims.begin(), dims.end());
  changed[axis] = size;
  return changed;
}

// The first `rows(i)` entries along `axis`, for each i of axis 0. Only floats may differ in type.
void CopyRows(const Tensor& from, Tensor& to, int axis, FunctionRef<int64_t(int64_t)> rows) {
  if (from.size() == 0 || to.size() == 0) return;
  const int64_t lines = Product(from.dims().take_front(axis));
  const int64_t row = Product(from.dims().drop_front(axis + 1));
  const size_t element = SizeOf(from.dtype());
  for (int64_t line = 0; line < lines; ++line) {
    const int64_t count = rows(line * from.dim(0) / lines) * row;
    const int64_t source = line * from.dim(axis) * row;
    const int64_t target = line * to.dim(axis) * row;
    if (from.dtype() == to.dtype()) {
      std::memcpy(to.raw() + (target * element), from.raw() + (source * element), count * element);
      continue;
    }
    for (int64_t i = 0; i < count; ++i) {
      WriteDouble(to.dtype(), to.raw(), target + i, from.DoubleAt(source + i));
    }
  }
  to.OwnStrings();
}

Result<Datum> DeepCopy(const Datum& datum) {
  if (datum.is_none()) return datum;
  if (datum.is_tensor()) {
    ASSIGN_OR_RETURN(Tensor copy, datum.tensor().Clone());
    return Datum(std::move(copy));
  }
  std::vector<Datum> items;
  for (const Datum& item : datum.items()) {
    ASSIGN_OR_RETURN(items.emplace_back(), DeepCopy(item));
  }
  return datum.is_map() ? Datum::Map(items[0].tensor(), items[1].tensor())
                        : Datum::Sequence(std::move(items));
}

int64_t RowsOf(const StateSlot& slot, const Datum& value) {
  const Tensor& tensor = value.tensor();
  return slot.growing_axis && *slot.growing_axis < tensor.rank() ? tensor.dim(*slot.growing_axis)
                                                                 : 0;
}

// Where each cache may be a window that has dropped rows, only the mask tells the length.
int64_t LengthByMask(const StreamLayout& layout, ArrayRef<Datum> inputs) {
  if (layout.has_caches || !layout.counts_mask || !layout.tokens) return 0;
  const Tensor& mask = inputs[*layout.mask].tensor();
  const Tensor& tokens = inputs[*layout.tokens].tensor();
  return mask.rank() >= 2 && tokens.rank() >= 2 ? mask.dim(-1) - tokens.dim(1) : 0;
}

Result<Datum> InitialValue(const StreamLayout& layout, const StateSlot& slot,
                           ArrayRef<Datum> inputs) {
  const Type& type = layout.model->inputs()[slot.pair.input]->type;
  if (type.is_optional) return Datum();
  if (type.kind == ValueKind::kSequence) return Datum::Sequence({});
  if (!type.is_tensor() || !type.shape.has_rank() || (slot.is_settled && !layout.flag)) {
    return Invalid("the stream cannot tell what this state starts as")
        .Fix("give it among the inputs of the first run");
  }
  Dims dims;
  for (const StateSlot::Size& size : slot.initial) {
    // An input that is missing or malformed is reported when the inputs are checked.
    const bool is_fed = size.input >= 0 && size.axis < inputs[size.input].tensor().rank();
    dims.push_back(is_fed ? inputs[size.input].tensor().dim(size.axis) : size.size);
  }
  ASSIGN_OR_RETURN(Tensor zeros, Tensor::Zeros(type.dtype, dims));
  return Datum(std::move(zeros));
}

}  // namespace

Status StreamState::Start(ArrayRef<Datum> inputs) {
  values_.resize(layout_->slots.size());
  for (size_t i = 0; i < values_.size(); ++i) {
    const StateSlot& slot = layout_->slots[i];
    if (!inputs[slot.pair.input].is_none()) continue;
    Result<Datum> value = InitialValue(*layout_, slot, inputs);
    if (!value.ok()) {
      return value.status().At("input " + Quote(layout_->model->inputs()[slot.pair.input]->name));
    }
    values_[i] = *std::move(value);
  }
  has_past_ = !layout_->flag;
  return OkStatus();
}

Status StreamState::Take(ArrayRef<Datum> inputs) {
  bool has_new_length = false;
  for (size_t i = 0; i < values_.size(); ++i) {
    const StateSlot& slot = layout_->slots[i];
    const Datum& given = inputs[slot.pair.input];
    if (given.is_none()) continue;
    if (slot.is_cache()) RETURN_IF_ERROR(DropRoom());
    ASSIGN_OR_RETURN(values_[i], DeepCopy(given));
    is_given_ |= slot.is_cache();
    has_new_length |= slot.growing_axis.has_value();
    has_past_ |= RowsOf(slot, given) > 0;
  }
  if (!has_new_length || has_room_) return OkStatus();
  length_ = 0;
  for (size_t i = 0; i < values_.size(); ++i) {
    length_ = std::max(length_, RowsOf(layout_->slots[i], values_[i]));
  }
  length_ = std::max(length_, LengthByMask(*layout_, inputs));
  return OkStatus();
}

void StreamState::Reset() {
  values_.clear();
  length_ = 0;
  has_past_ = is_given_ = has_room_ = false;
}

Status StreamState::Truncate(int64_t length) {
  for (size_t i = 0; i < values_.size(); ++i) {
    const StateSlot& slot = layout_->slots[i];
    if (slot.is_settled || IsInBlock(i)) continue;
    if (RowsOf(slot, values_[i]) != length_) {
      return Invalid("this state does not hold each of the {} positions, so it cannot be cut back",
                     length_)
          .At("input " + Quote(layout_->model->inputs()[slot.pair.input]->name))
          .Fix("reset the stream and run it again, or keep a copy of it from that point");
    }
    const Tensor& whole = values_[i].tensor();
    ASSIGN_OR_RETURN(
        Tensor cut,
        Tensor::Allocate(whole.dtype(), WithSize(whole.dims(), *slot.growing_axis, length)));
    CopyRows(whole, cut, *slot.growing_axis, [&](int64_t) { return length; });
    values_[i] = std::move(cut);
  }
  if (has_room_) ledger_.Truncate(length);
  length_ = length;
  return OkStatus();
}

Result<StreamState> StreamState::Clone() const {
  StreamState copy = *this;
  if (has_room_) {
    RETURN_IF_ERROR(copy.MoveCaches(capacity_, /*may_reuse_block=*/false));
  } else {
    copy.block_ = nullptr;
  }
  return copy;
}

Result<Ledger> StreamState::LedgerOfPlainCaches() const {
  const Tensor* first = nullptr;
  for (size_t i = 0; i < values_.size(); ++i) {
    if (!layout_->slots[i].is_cache()) continue;
    const Tensor& cache = values_[i].tensor();
    if (first == nullptr) first = &cache;
    if (cache.dim(0) == first->dim(0) && cache.dim(kCacheAxis) == first->dim(kCacheAxis)) continue;
    return Invalid("the caches {} and {} differ in batch or length", first->TypeText(),
                   cache.TypeText())
        .Fix("give all of the caches, or none");
  }
  CHECK_THAT(first != nullptr);
  const int64_t rows = first->dim(kCacheAxis);
  return Ledger(first->dim(0), rows, is_given_ && rows > 0 ? Ledger::kUnknown : rows);
}

Result<size_t> StreamState::BlockBytes(int64_t capacity) const {
  size_t bytes = 0;
  for (size_t i = 0; i < values_.size(); ++i) {
    if (!layout_->slots[i].is_cache()) continue;
    const Dims dims = WithSize(values_[i].tensor().dims(), kCacheAxis, capacity);
    ASSIGN_OR_RETURN(const size_t more, ByteSize(layout_->slots[i].stored, dims));
    bytes += llvm::alignTo(more, kTensorAlignment);
  }
  return bytes;
}

Status StreamState::MakeRoom(int64_t least, int64_t wanted) {
  if (has_room_) return least <= capacity_ ? OkStatus() : MoveCaches(wanted, false);
  ASSIGN_OR_RETURN(ledger_, LedgerOfPlainCaches());
  const Result<size_t> bytes = BlockBytes(capacity_);
  const bool fits = block_ != nullptr && std::max(least, ledger_.length()) <= capacity_ &&
                    bytes.ok() && *bytes <= block_bytes_;
  return MoveCaches(fits ? capacity_ : std::max(wanted, ledger_.length()), fits);
}

Status StreamState::MoveCaches(int64_t capacity, bool may_reuse_block) {
  const std::shared_ptr<void> source = block_;
  if (!may_reuse_block) {
    ASSIGN_OR_RETURN(const size_t bytes, BlockBytes(capacity));
    ASSIGN_OR_RETURN(block_, AllocateBlock(bytes));
    block_bytes_ = bytes;
  }
  auto* next = static_cast<std::byte*>(block_.get());
  for (size_t i = 0; i < values_.size(); ++i) {
    if (!layout_->slots[i].is_cache()) continue;
    const Tensor& cache = values_[i].tensor();
    Tensor moved =
        Tensor::View(layout_->slots[i].stored, WithSize(cache.dims(), kCacheAxis, capacity), next);
    CopyRows(cache, moved, kCacheAxis, [&](int64_t sequence) { return ledger_.rows(sequence); });
    next += llvm::alignTo(moved.bytes(), kTensorAlignment);
    values_[i] = std::move(moved);
  }
  capacity_ = capacity;
  has_room_ = true;
  return OkStatus();
}

Status StreamState::DropRoom() {
  if (!has_room_) return OkStatus();
  for (size_t i = 0; i < values_.size(); ++i) {
    if (!IsInBlock(i)) continue;
    ASSIGN_OR_RETURN(values_[i], Read(i));
  }
  has_room_ = false;
  block_ = nullptr;  // the state that this is a copy of may still need it
  return OkStatus();
}

Datum StreamState::Outline(size_t slot) const {
  if (!IsInBlock(slot)) return values_[slot];
  const Tensor& cache = values_[slot].tensor();
  return Tensor::View(layout_->model->inputs()[layout_->slots[slot].pair.input]->dtype(),
                      WithSize(cache.dims(), kCacheAxis, ledger_.length()), cache.raw());
}

Result<Datum> StreamState::Read(size_t slot) const {
  if (!IsInBlock(slot)) return DeepCopy(values_[slot]);
  const Tensor outline = Outline(slot).tensor();
  ASSIGN_OR_RETURN(Tensor copy, Tensor::Zeros(outline.dtype(), outline.dims()));
  CopyRows(values_[slot].tensor(), copy, kCacheAxis,
           [&](int64_t sequence) { return ledger_.rows(sequence); });
  return Datum(std::move(copy));
}

int64_t StreamState::LongestOf(ArrayRef<Datum> values, bool had_past) const {
  int64_t longest = 0;
  for (const StateSlot& slot : layout_->slots) {
    if (!StreamLayout::Renews(slot, had_past)) continue;
    longest = std::max(longest, RowsOf(slot, values.front()));
    values = values.drop_front();
  }
  return longest;
}

void StreamState::Commit(MutableArrayRef<Datum> renewed, bool had_past, int64_t length) {
  Datum* next = renewed.begin();
  for (size_t i = 0; i < values_.size(); ++i) {
    if (StreamLayout::Renews(layout_->slots[i], had_past)) values_[i] = std::exchange(*next++, {});
  }
  if (has_room_) ledger_.Commit();
  length_ = length;
  has_past_ = true;
  is_given_ = false;
}

}  // namespace openatc
