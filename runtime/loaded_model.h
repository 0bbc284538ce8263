// A program that is ready to run.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/data/datum.h"
#include "om/program.h"
#include "plugin/resolver.h"

namespace openatc {

class RunObserver;
class Session;
struct Schedule;

inline constexpr int kMaxThreads = 1024;

// Immutable, and shared between threads: each running call borrows a session of its own.
class LoadedModel {
 public:
  // Finds the operators that the nodes lack: in the program's own code, if that is trusted, and
  // otherwise where `resolver` looks. Checks every node against its operator, and opens the first
  // session. `threads` counts the caller; 0 is the default.
  static Result<std::unique_ptr<LoadedModel>> Create(Program program, int threads,
                                                     bool trust_embedded_code = false,
                                                     Resolver resolver = {});
  ~LoadedModel();

  const Program& program() const { return program_; }
  const Graph& graph() const { return *program_.graph; }
  int threads() const { return pool_.size(); }

  // The error lists the inputs that there are.
  Result<int> InputIndex(std::string_view name) const;

  // Inputs are in the graph's order, and only borrowed for the call. A missing one is an empty
  // Datum. Outputs own their memory, and share it with no input or constant.
  Result<std::vector<Datum>> Run(ArrayRef<Datum> inputs, RunObserver* observer = nullptr) const;
  // The same, with a place for each output. Where the caller has let go of the last outputs, a
  // repeated run of a model without subgraphs allocates nothing.
  Status RunInto(ArrayRef<Datum> inputs, MutableArrayRef<Datum> outputs,
                 RunObserver* observer = nullptr) const;
  // What the shapes of the inputs say of the outputs. The inputs' contents are not read.
  Result<std::vector<Shape>> OutputShapes(ArrayRef<Datum> inputs) const;

 private:
  LoadedModel(Program program, int threads);
  Result<std::unique_ptr<Session>> BorrowSession() const;

  Program program_;
  bool trusts_code_ = false;
  std::vector<Schedule> schedules_;
  mutable ThreadPool pool_;
  // Under ForkSafeMutex<LoadedModel>.
  mutable std::vector<std::unique_ptr<Session>> idle_sessions_;
};

}  // namespace openatc
