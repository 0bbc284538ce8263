// A model's state that stays between runs.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/loaded_model.h"
#include "runtime/stream/state.h"

namespace openatc {

// A value for one of the model's inputs. It is only borrowed for the call.
struct Feed {
  int input;
  Datum value;
};

// One call at a time may change a stream, or any number copy it; another is refused. A call that
// fails leaves the stream as it was.
class ModelStream {
 public:
  // Without `pairs`, the state is found by its usual names.
  static Result<std::unique_ptr<ModelStream>> Open(std::shared_ptr<const LoadedModel> model,
                                                   ArrayRef<StatePair> pairs);
  ModelStream(std::shared_ptr<const LoadedModel> model, std::shared_ptr<const StreamLayout> layout);
  ~ModelStream();

  const LoadedModel& model() const { return *model_; }
  const StreamLayout& layout() const { return *layout_; }
  // The positions that it has seen, padding included. If no state grows, the number of runs.
  int64_t length() const { return length_; }

  // A feed for a state replaces it. Outputs are the layout's unless they are chosen, and a state
  // among them is a copy.
  Status Run(ArrayRef<Feed> feeds, const OutputChoice& choice, MutableArrayRef<Datum> outputs);
  Status Reset();
  Status Truncate(int64_t length);
  // Has the caches hold this many positions, from now or from the first run on.
  Status Reserve(int64_t length);
  Result<std::unique_ptr<ModelStream>> Copy() const;

 private:
  Status Alone(FunctionRef<Status()> change);
  Status RunAlone(ArrayRef<Feed> feeds, const OutputChoice& choice, MutableArrayRef<Datum> outputs);
  Status Step(StreamState& state, bool last_position);
  Result<bool> SettleFlag(const StreamState& state);
  Status FindExecutable(bool last_position, bool has_past);
  Status Execute(StreamState& state, int64_t expected_length, int64_t added);
  Status CheckMaskWidth(int64_t before, int64_t after) const;
  Status CheckPadding(int64_t before) const;

  std::shared_ptr<const LoadedModel> model_;
  std::shared_ptr<const StreamLayout> layout_;
  StreamState state_;
  int64_t reserved_ = 0;
  std::atomic<int64_t> length_ = 0;
  mutable std::atomic<int> users_ = 0;  // -1 while it changes, or else those that copy it

  // Of the run at hand. They keep their memory from run to run.
  std::vector<Datum> inputs_;
  std::vector<int> wanted_;  // the chosen outputs that are not state
  std::vector<Datum> results_;
  std::vector<int> key_;
  std::shared_ptr<const Executable> executable_;
};

}  // namespace openatc
