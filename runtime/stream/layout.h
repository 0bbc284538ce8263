// What a stream knows of its model: which ports are state, how that starts, and what grows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/stream/caches_in_place.h"

namespace openatc {

struct StateSlot {
  // A dim of the zeros that the state starts as: `size`, or else a dim of an input.
  struct Size {
    int64_t size = 0;
    int input = -1;
    int axis = 0;
  };

  bool is_cache() const { return stored != DType::kUndefined; }

  StatePair pair;
  DType stored = DType::kUndefined;  // see FindCaches
  // Once there is a past, a run leaves it as it is, like the keys of an encoder's output.
  bool is_settled = false;
  std::optional<int> growing_axis;
  SmallVector<Size, 4> initial;
};

struct StreamLayout {
  // Without `pairs`, each present output goes to the past input of the same name.
  static Result<StreamLayout> Of(const Graph& model, ArrayRef<StatePair> pairs);

  // Null if the port is not state.
  const StateSlot* SlotOfInput(int input) const;
  const StateSlot* SlotOfOutput(int output) const;

  // The graph for a run with or without a past. Its outputs are `wanted`, which are not state, and
  // then the states that it Renews.
  Result<GraphVariant> MakeVariant(ArrayRef<int> wanted, bool last_position, bool has_past) const;
  static bool Renews(const StateSlot& slot, bool has_past) {
    return !has_past || !(slot.is_cache() || slot.is_settled);
  }

  const Graph* model = nullptr;
  std::vector<StateSlot> slots;
  std::vector<int> inputs;  // those that are left to the caller, like the outputs
  std::vector<int> outputs;
  // Inputs that are known by their usual names. A model without `flag` always has a past, if only
  // an empty one.
  std::optional<int> flag;
  std::optional<int> tokens;  // [batch, position, ...]
  std::optional<int> mask;    // its last axis covers the past and the new positions
  std::vector<std::string> open_dims;
  bool counts_mask = false;  // attention takes the number of the mask's ones for a length
  bool has_caches = false;
  bool grows = false;
};

}  // namespace openatc
