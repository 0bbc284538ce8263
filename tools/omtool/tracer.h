// Runs a model, and shows its values as the tensors of the source model.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/data/datum.h"
#include "runtime/loaded_model.h"

namespace openatc::omtool {

struct TracedTensor {
  std::string name;  // in the source model; a sequence gives NAME[0], ... and NAME[length]
  Tensor tensor;     // in that model's order of axes, and dequantised; it may be borrowed
  double step = 0;   // between the levels that it was rounded to, if it was
  const Value* value = nullptr;
};

struct TraceOptions {
  // Gets each value of the main graph that has a source, and each output. A name may come twice.
  std::function<Status(const TracedTensor&)> sink;
  bool stop_at_nan = false;
};

Result<std::vector<Datum>> RunTraced(const LoadedModel& model, ArrayRef<Datum> inputs,
                                     const TraceOptions& options);

// A tensor itself, or NAME[length], NAME[0], ... of a sequence. Maps have none.
std::vector<TracedTensor> TensorsOf(const std::string& name, const Datum& datum);

// Quoted, with commas between.
std::string NameList(ArrayRef<std::string> names);

}  // namespace openatc::omtool
