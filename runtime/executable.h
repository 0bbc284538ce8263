// A graph with all that running it takes: its schedules, and a session for each call at a time.
#pragma once

#include <memory>
#include <vector>

#include "runtime/session.h"
#include "runtime/variants/graph_variant.h"

namespace openatc {

class Executable {
 public:
  // Both check every node against its operator, and open the first session.
  static Result<std::unique_ptr<Executable>> Create(Graph& graph, ThreadPool& pool);
  // It shares the threads of `whole`, and the constants that are on devices.
  static Result<std::unique_ptr<Executable>> Create(GraphVariant variant, const Executable& whole);

  explicit Executable(ThreadPool& pool) : pool_(pool) {}

  const Schedule& schedule() const { return schedules_.front(); }
  // From any number of threads.
  Status Run(ArrayRef<Datum> inputs, MutableArrayRef<Datum> outputs,
             const RunSettings& settings) const;

 private:
  Result<std::unique_ptr<Session>> BorrowSession() const;

  ThreadPool& pool_;
  std::unique_ptr<Graph> own_graph_;  // of a variant
  std::vector<Schedule> schedules_;
  // Under ForkSafeMutex<Executable>.
  mutable std::vector<std::unique_ptr<Session>> idle_sessions_;
};

}  // namespace openatc
