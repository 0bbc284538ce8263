#include "runtime/stream/stream.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/quote.h"
#include "runtime/executable.h"
#include "runtime/input_check.h"

namespace openatc {
namespace {

constexpr int64_t kLeastCapacity = 256;
constexpr int64_t kMostCapacity = int64_t{1} << 40;
// A step of up to this many tokens keeps the buffers of its masks while the caches have room.
constexpr int64_t kMostSteadyTokens = 16;

// A quarter more at least. Capacities are 2^n and 1.5 * 2^n, so that streams can share their plans.
int64_t CapacityFor(int64_t length) {
  const int64_t least = std::clamp(length + (length / 4), kLeastCapacity, kMostCapacity);
  const auto power = static_cast<int64_t>(std::bit_ceil<uint64_t>(least));
  return std::max(length, least <= power / 4 * 3 ? power / 4 * 3 : power);
}

Status InUse() {
  return Invalid("another call is using this stream")
      .Fix("give each thread a stream of its own; they can share the model");
}

Status CheckSameBatch(const StreamLayout& layout, ArrayRef<Datum> inputs) {
  for (const StateSlot& slot : layout.slots) {
    const Tensor& state = inputs[slot.pair.input].tensor();
    if (slot.initial.empty() || state.rank() != std::ssize(slot.initial)) continue;
    const StateSlot::Size& batch = slot.initial.front();
    if (batch.input < 0 || batch.axis >= inputs[batch.input].tensor().rank()) continue;
    const int64_t given = inputs[batch.input].tensor().dim(batch.axis);
    if (given == state.dim(0)) continue;
    return Invalid("it has a batch of {}, and the stream's state one of {}", given, state.dim(0))
        .At("input " + Quote(layout.model->inputs()[batch.input]->name))
        .Fix("keep the batch, or reset the stream");
  }
  return OkStatus();
}

}  // namespace

ModelStream::ModelStream(std::shared_ptr<const LoadedModel> model,
                         std::shared_ptr<const StreamLayout> layout)
    : model_(std::move(model)), layout_(std::move(layout)), state_(*layout_) {}

ModelStream::~ModelStream() = default;

Result<std::unique_ptr<ModelStream>> ModelStream::Open(std::shared_ptr<const LoadedModel> model,
                                                       ArrayRef<StatePair> pairs) {
  ASSIGN_OR_RETURN(StreamLayout layout, StreamLayout::Of(model->graph(), pairs));
  return std::make_unique<ModelStream>(std::move(model),
                                       std::make_shared<const StreamLayout>(std::move(layout)));
}

Status ModelStream::Alone(FunctionRef<Status()> change) {
  if (int none = 0; !users_.compare_exchange_strong(none, -1)) return InUse();
  const auto leave = llvm::make_scope_exit([&] {
    length_ = state_.length();
    users_ = 0;
  });
  return change();
}

Result<std::unique_ptr<ModelStream>> ModelStream::Copy() const {
  int users = users_;
  do {
    if (users < 0) return InUse();
  } while (!users_.compare_exchange_weak(users, users + 1));
  const auto leave = llvm::make_scope_exit([&] { --users_; });
  auto copy = std::make_unique<ModelStream>(model_, layout_);
  ASSIGN_OR_RETURN(copy->state_, state_.Clone());
  copy->reserved_ = reserved_;
  copy->length_ = state_.length();
  return copy;
}

Status ModelStream::Reset() { return Truncate(0); }

Status ModelStream::Truncate(int64_t length) {
  return Alone([&]() -> Status {
    if (length < 0 || length > state_.length()) {
      return Invalid("a stream of length {} cannot be cut back to {}", state_.length(), length)
          .Fix(fmt::format("give a length from 0 to {}", state_.length()));
    }
    if (length == 0) state_.Reset();
    if (length == state_.length()) return OkStatus();
    StreamState trial = state_;
    RETURN_IF_ERROR(trial.Truncate(length));
    state_ = std::move(trial);
    return OkStatus();
  });
}

Status ModelStream::Reserve(int64_t length) {
  return Alone([&]() -> Status {
    if (length < 0 || length > kMostCapacity) {
      return Invalid("{} is not a length that a stream can have", length)
          .Fix("give the most positions that the stream will reach");
    }
    if (state_.capacity() > 0) RETURN_IF_ERROR(state_.MakeRoom(length, length));
    reserved_ = length;
    return OkStatus();
  });
}

Status ModelStream::Run(ArrayRef<Feed> feeds, const OutputChoice& choice,
                        MutableArrayRef<Datum> outputs) {
  return Alone([&] {
    const auto forget = llvm::make_scope_exit([&] {
      inputs_.clear();
      results_.clear();
    });
    return RunAlone(feeds, choice, outputs);
  });
}

Status ModelStream::RunAlone(ArrayRef<Feed> feeds, const OutputChoice& choice,
                             MutableArrayRef<Datum> outputs) {
  const ArrayRef<int> chosen = choice.outputs.value_or(layout_->outputs);
  CHECK_THAT(chosen.size() == outputs.size());
  inputs_.resize(model_->graph().inputs().size());
  bool gives_state = false;
  for (const Feed& feed : feeds) {
    if (!inputs_[feed.input].is_none()) {
      return Invalid("input {} is given twice", Quote(model_->graph().inputs()[feed.input]->name))
          .Fix("give each input once");
    }
    inputs_[feed.input] = feed.value;
    gives_state |= layout_->SlotOfInput(feed.input) != nullptr;
  }
  wanted_.clear();
  for (const int output : chosen) {
    if (layout_->SlotOfOutput(output) == nullptr) wanted_.push_back(output);
  }
  const bool gives_flag = layout_->flag && !inputs_[*layout_->flag].is_none();
  if (state_.is_started() && !gives_state && !gives_flag && wanted_.size() == chosen.size()) {
    RETURN_IF_ERROR(Step(state_, choice.last_position));
    std::move(results_.begin(), results_.begin() + std::ssize(outputs), outputs.begin());
    return OkStatus();
  }

  StreamState trial = state_;
  if (!trial.is_started()) RETURN_IF_ERROR(trial.Start(inputs_));
  RETURN_IF_ERROR(trial.Take(inputs_));
  RETURN_IF_ERROR(Step(trial, choice.last_position));
  auto next = results_.begin();
  for (size_t i = 0; i < chosen.size(); ++i) {
    const StateSlot* slot = layout_->SlotOfOutput(chosen[i]);
    ASSIGN_OR_RETURN(outputs[i], slot != nullptr ? trial.Read(slot - layout_->slots.data())
                                                 : Result<Datum>(std::move(*next++)));
  }
  state_ = std::move(trial);
  return OkStatus();
}

// Returns whether the run has a past.
Result<bool> ModelStream::SettleFlag(const StreamState& state) {
  if (!layout_->flag) return true;
  Datum& flag = inputs_[*layout_->flag];
  if (flag.is_none()) {
    static constexpr bool kValues[] = {false, true};
    const Dims ones(model_->graph().inputs()[*layout_->flag]->shape().rank(), 1);
    flag = Tensor::View(DType::kBool, ones, &kValues[state.has_past() ? 1 : 0]);
  }
  const Tensor& value = flag.tensor();
  if (value.dtype() == DType::kBool && value.size() == 1 &&
      (value.IntAt(0) != 0) == state.has_past()) {
    return state.has_past();
  }
  return Invalid("it must be one bool, {}, since the stream has {} past", state.has_past(),
                 state.has_past() ? "a" : "no")
      .At("input \"use_cache_branch\"")
      .Fix("leave it to the stream, and reset that to start again");
}

// Fills `results_`. It changes the state only by moving the caches, until nothing can fail.
Status ModelStream::Step(StreamState& state, bool last_position) {
  const StreamLayout& layout = *layout_;
  ASSIGN_OR_RETURN(const bool has_past, SettleFlag(state));
  for (size_t i = 0; i < layout.slots.size(); ++i) {
    inputs_[layout.slots[i].pair.input] = state.Outline(i);
  }
  if (const Status checked = CheckInputs(model_->program(), inputs_); !checked.ok()) {
    if (state.length() > 0) RETURN_IF_ERROR(CheckSameBatch(layout, inputs_));
    return checked.At(fmt::format("stream of length {}", state.length()));
  }
  const int64_t before = state.length();
  const bool counts_tokens = layout.grows && layout.tokens;
  const int64_t added = counts_tokens ? inputs_[*layout.tokens].tensor().dim(1) : 1;
  if (counts_tokens) RETURN_IF_ERROR(CheckMaskWidth(before, before + added));
  RETURN_IF_ERROR(FindExecutable(last_position, has_past));
  results_.resize(executable_->schedule().outputs.size());

  const bool is_in_place = has_past && layout.has_caches;
  const Status status = is_in_place ? Execute(state, before + added, added)
                                    : model_->Execute(*executable_, inputs_, results_, {});
  if (!status.ok()) return status.At(fmt::format("stream of length {}", before));
  const MutableArrayRef<Datum> renewed =
      MutableArrayRef<Datum>(results_).drop_front(wanted_.size());
  int64_t after = before + added;
  if (is_in_place) {
    after = state.ledger().next_length();
  } else if (layout.grows && (!counts_tokens || layout.has_caches)) {
    after = state.LongestOf(renewed, has_past);
  }
  if (is_in_place) RETURN_IF_ERROR(CheckMaskWidth(before, after));
  RETURN_IF_ERROR(CheckPadding(before));
  state.Commit(renewed, has_past, after);
  return OkStatus();
}

Status ModelStream::FindExecutable(bool last_position, bool has_past) {
  // Negative entries tell a stream's key from that of a plain run.
  const int mode = -1 - (last_position ? 1 : 0) - (has_past ? 2 : 0);
  const size_t count = wanted_.size();
  if (executable_ != nullptr && key_.size() > count && key_[count] == mode &&
      std::equal(wanted_.begin(), wanted_.end(), key_.begin())) {
    return OkStatus();
  }
  executable_ = nullptr;
  key_ = wanted_;
  key_.push_back(mode);
  for (const StateSlot& slot : layout_->slots) {
    key_.insert(key_.end(), {slot.pair.input, slot.pair.output});
  }
  const auto make = [&] { return layout_->MakeVariant(wanted_, last_position, has_past); };
  ASSIGN_OR_RETURN(executable_, model_->Variant(key_, make));
  return OkStatus();
}

// With the caches in place. Only the run can tell for certain how many rows it adds.
Status ModelStream::Execute(StreamState& state, int64_t expected_length, int64_t added) {
  const StreamLayout& layout = *layout_;
  for (int64_t length = expected_length;;) {
    if (length > reserved_) {
      RETURN_IF_ERROR(state.MakeRoom(length, CapacityFor(length)));
    } else if (const Status room = state.MakeRoom(reserved_, reserved_); !room.ok()) {
      return room.At(fmt::format("the {} positions that were reserved", reserved_));
    }
    Ledger& ledger = state.ledger();
    inputs_.resize(model_->graph().inputs().size());
    inputs_.emplace_back(ledger.Open(state.capacity()));
    for (size_t i = 0; i < layout.slots.size(); ++i) {
      if (layout.slots[i].is_cache()) inputs_.push_back(state.value(i));
    }
    const size_t mask_bytes = sizeof(int64_t) * ledger.batch() * state.capacity();
    Status status = model_->Execute(
        *executable_, inputs_, results_,
        {.least_open_bytes = mask_bytes * (added <= kMostSteadyTokens ? added : 1)});
    if (status.ok() || ledger.next_length() <= state.capacity()) return status;
    length = ledger.next_length();
  }
}

Status ModelStream::CheckMaskWidth(int64_t before, int64_t after) const {
  if (!layout_->mask) return OkStatus();
  const int64_t width = inputs_[*layout_->mask].tensor().dim(-1);
  if (width == after) return OkStatus();
  return Invalid("the mask covers {} positions, but the stream has {} and is given {} more", width,
                 before, after - before)
      .At("input " + Quote(model_->graph().inputs()[*layout_->mask]->name))
      .Fix(fmt::format("give a mask of {} positions, or truncate or reset the stream", after));
}

// A model that only counts the mask's ones can skip nothing but the end of a first prompt.
Status ModelStream::CheckPadding(int64_t before) const {
  if (!layout_->counts_mask) return OkStatus();
  const Tensor& mask = inputs_[*layout_->mask].tensor();
  const int64_t width = mask.dim(-1);
  for (int64_t sequence = 0; sequence * width < mask.size(); ++sequence) {
    bool fits = true;
    DispatchSize(mask.dtype(), [&]<typename T>(T zero) {
      const auto is_padding = [&](T mark) { return std::memcmp(&mark, &zero, sizeof(T)) == 0; };
      const ArrayRef<T> row(mask.raw<T>() + (sequence * width), width);
      const ArrayRef<T> padded = row.drop_until(is_padding);
      const ArrayRef<T> rest = padded.drop_while(is_padding);
      fits = padded.empty() || (padded.size() < row.size() && llvm::none_of(rest, is_padding) &&
                                (before == 0 ? rest.empty() : std::ssize(rest) >= width - before));
    });
    if (fits) continue;
    return Invalid("sequence {} has padding where this model cannot skip it", sequence)
        .At("input " + Quote(model_->graph().inputs()[*layout_->mask]->name))
        .Fix("pad only the first prompts, on the right, and add a 1 for each new token");
  }
  return OkStatus();
}

}  // namespace openatc
