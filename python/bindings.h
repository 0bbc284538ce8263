// What every file of openatc._core shares. A file adds its own names to the module like this:
//
//   PYTHON_BINDINGS(module) { module.def("name", &Function); }
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <utility>

#include "base/stack_room.h"
#include "base/status.h"
#include "base/thread_pool.h"

namespace openatc::python {

using Binder = void (*)(nanobind::module_&);
bool AddBinder(Binder binder);

// Once in a file, and in an anonymous namespace.
#define PYTHON_BINDINGS(name)                                        \
  void BindThisFile(nanobind::module_&);                             \
  const bool kIsBound = ::openatc::python::AddBinder(&BindThisFile); \
  void BindThisFile(nanobind::module_&(name))

// Text comes in as bytes, and goes out through ToText.
std::string FromBytes(nanobind::handle object);

// Raises the subclass of openatc.Error for the status's code.
void RaiseIfError(const Status& status);

template <typename T>
T ValueOrRaise(Result<T> result) {
  RaiseIfError(result.status());
  return *std::move(result);
}

// Afterwards, turns the work's warnings and notes into Python's, and raises its error.
void RunWithoutGil(FunctionRef<Status()> work, size_t stack_bytes = kStackForAnything);

}  // namespace openatc::python
