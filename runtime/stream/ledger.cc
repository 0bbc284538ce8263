#include "runtime/stream/ledger.h"

#include <algorithm>
#include <memory>

namespace openatc {
namespace {

enum Input : uint8_t { kLedger, kAdded, kLengths, kTotal };

Status CheckSequence(int64_t sequence, int64_t marked, int64_t held, int64_t length,
                     int64_t added) {
  const int64_t most = (held == Ledger::kUnknown ? length : held) + added;
  int64_t least = held == Ledger::kUnknown ? added : most;
  if (length == 0) least = 1;
  if (marked >= least && marked <= most) return OkStatus();
  return Invalid("the mask marks {} tokens of sequence {}, which has {} and is given {} more",
                 marked, sequence, most - added, added)
      .Fix(
          "keep the mask's earlier columns as they were, and add a 1 for each new token; only a "
          "first prompt may be padded. To drop tokens, truncate the stream");
}

}  // namespace

Ledger::Ledger(int64_t batch, int64_t length, int64_t held)
    : pages_(2 * (kFirstSequence + batch), held), padded_until_(length) {
  pages_[kLength] = length;
}

int64_t Ledger::rows(int64_t sequence) const {
  const int64_t held = pages_[kFirstSequence + sequence];
  return held == kUnknown ? length() : held;
}

Tensor Ledger::Open(int64_t capacity) {
  pages_[kCapacity] = capacity;
  pages_[(pages_.size() / 2) + kLength] = kUnknown;
  return Tensor::View(DType::kI64, {2, std::ssize(pages_) / 2}, pages_.data());
}

void Ledger::Commit() {
  if (length() == 0) padded_until_ = next_length();
  std::copy(pages_.begin() + (std::ssize(pages_) / 2), pages_.end(), pages_.begin());
}

void Ledger::Truncate(int64_t length) {
  for (int64_t sequence = 0; sequence < batch(); ++sequence) {
    int64_t& held = pages_[kFirstSequence + sequence];
    if (held == kUnknown) continue;
    const int64_t padding = pages_[kLength] - held;
    held = length >= padded_until_ ? length - padding : std::min(length, padded_until_ - padding);
    held = std::max<int64_t>(held, 0);
  }
  pages_[kLength] = length;
  padded_until_ = std::min(padded_until_, length);
}

Status Ledger::Advance(RunContext& c) {
  const int64_t batch = c.output(0).size();
  const auto* now = c.input<int64_t>(kLedger);
  auto* next = const_cast<int64_t*>(now) + kFirstSequence + batch;
  const int64_t added = c.input(kAdded).IntAt(0);
  const int64_t total = now[kLength] + added;
  if (c.has_input(kTotal) && c.input(kTotal).IntAt(0) != total) {
    return Invalid("the mask covers {} positions, but the stream has {} and is given {} more",
                   c.input(kTotal).IntAt(0), now[kLength], added)
        .Fix(fmt::format("give a mask, or a total length, of {}", total));
  }
  if (next[kLength] != kUnknown && next[kLength] != total) {
    return Unsupported("one cache grows to {} positions, and another to {}", next[kLength], total)
        .Fix("leave one of them out of the stream's state, and pass it yourself");
  }
  const auto* marked = c.input<int64_t>(kLengths);
  for (int64_t i = 0; i < batch; ++i) {
    if (marked != nullptr) {
      RETURN_IF_ERROR(CheckSequence(i, marked[i], now[kFirstSequence + i], now[kLength], added));
    }
    const int64_t rows = marked != nullptr ? marked[i] : total;
    if (next[kLength] != kUnknown && next[kFirstSequence + i] != rows) {
      return Unsupported("the caches disagree on the length of sequence {}", i)
          .Fix("run sequences of one length, or pass the caches yourself");
    }
    c.output<int64_t>(0)[i] = next[kFirstSequence + i] = rows;
  }
  next[kLength] = total;
  if (total <= now[kCapacity]) return OkStatus();
  return Error(Code::kOutOfMemory, "the caches have no room for {} positions", total);
}

const OpDef& Ledger::AdvanceOp() {
  class AdvanceKernel final : public Kernel {
   public:
    Status Run(RunContext& c) override { return Advance(c); }
  };
  const auto infer = [](InferContext& c) -> Status {
    const Dim batch = c.shape(kLedger)[1] - int64_t{kFirstSequence};
    if (c.has_input(kLengths) && ProvablyDiffer(c.shape(kLengths).NumElements(), batch)) {
      return Invalid("there are lengths {} for a batch of {}", c.shape(kLengths), batch)
          .Fix("reset the stream before it takes another batch");
    }
    if (c.has_input(kTotal) && ProvablyDiffer(c.shape(kTotal).NumElements(), 1)) {
      return Invalid("the total length is {}", c.shape(kTotal)).Fix("give one number");
    }
    return c.SetShape(0, {batch});
  };
  static const OpDef& def =
      *new OpDef{.name = "AdvanceLedger",
                 .inputs = {{"ledger", Arity::kRequired, "i64"},
                            {"added", Arity::kRequired, "i64"},
                            {"lengths", Arity::kOptional, "i64"},
                            {"total", Arity::kOptional, "Tind"}},
                 .outputs = {{"rows", Arity::kRequired, "i64"}},
                 .symbols = {{"Tind", kIndexTypes}},
                 .infer_shape = infer,
                 .kernels = {{.make_kernel = [] { return std::make_unique<AdvanceKernel>(); }}}};
  return def;
}

}  // namespace openatc
