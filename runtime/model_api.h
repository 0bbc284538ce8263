// What the handles of openatc/model_c.h stand for.
#pragma once

#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/data/datum.h"
#include "openatc/model_c.h"

struct openatc_value {
  openatc::Datum datum;
  // The layout of std::string_view is not fixed, so C sees these instead.
  std::vector<openatc_string> strings;
};

namespace openatc {

// Runs the body of a C function. Its failure, or an exception, becomes the error to return.
openatc_error* AtBoundary(FunctionRef<Status()> body, size_t stack_bytes = 0) noexcept;

// An error unless all the pointers that a function requires are there.
Status RequirePointers(bool are_present, std::string_view function);

openatc_value* NewValue(Datum datum);
void SetValue(openatc_value& value, Datum datum);

inline Datum DatumOf(const openatc_value* value) {
  return value == nullptr ? Datum() : value->datum;
}

}  // namespace openatc
