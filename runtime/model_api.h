// What the handles of openatc/model_c.h stand for.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/data/datum.h"
#include "openatc/model_c.h"
#include "runtime/loaded_model.h"

struct openatc_value {
  openatc::Datum datum;
  // The layout of std::string_view is not fixed, so C sees these instead.
  std::vector<openatc_string> strings;
};

namespace openatc {

// Runs the body of a C function. Its failure, or an exception, becomes the error to return.
openatc_error* AtBoundary(FunctionRef<Status()> body, size_t stack_bytes = 0) noexcept;

// An openatc_port with what it points to, so it must not move.
class ApiPort {
 public:
  ApiPort(const std::string& name, const Type& type);
  ApiPort(const ApiPort&) = delete;
  ApiPort& operator=(const ApiPort&) = delete;

  const openatc_port* view() const { return &view_; }

 private:
  std::string type_text_;
  Dims dims_;
  openatc_port view_;
};

const std::shared_ptr<const LoadedModel>& LoadedOf(const openatc_model& model);

using ChosenRun = FunctionRef<Status(const OutputChoice&, MutableArrayRef<Datum> results)>;
// The options, outputs and errors of a run of a model or a stream, which has `num_outputs`.
openatc_error* RunAtBoundary(const LoadedModel& model, size_t num_outputs,
                             const openatc_run_options* options, FunctionRef<Status()> take_inputs,
                             ChosenRun run, openatc_value** outputs);

// An error unless all the pointers that a function requires are there.
Status RequirePointers(bool are_present, std::string_view function);

openatc_value* NewValue(Datum datum);
void SetValue(openatc_value& value, Datum datum);

inline Datum DatumOf(const openatc_value* value) {
  return value == nullptr ? Datum() : value->datum;
}

}  // namespace openatc
