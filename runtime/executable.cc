#include "runtime/executable.h"

#include <utility>

#include "base/fork_safe_mutex.h"

namespace openatc {

Result<std::unique_ptr<Executable>> Executable::Create(Graph& graph, ThreadPool& pool) {
  auto made = std::make_unique<Executable>(pool);
  ASSIGN_OR_RETURN(made->schedules_, MakeSchedules(graph));
  ASSIGN_OR_RETURN(made->idle_sessions_.emplace_back(), Session::Open(made->schedules_, pool));
  return made;
}

Result<std::unique_ptr<Executable>> Executable::Create(GraphVariant variant,
                                                       const Executable& whole) {
  auto made = std::make_unique<Executable>(whole.pool_);
  made->own_graph_ = std::move(variant.graph);
  made->own_graph_->Compact();
  ASSIGN_OR_RETURN(made->schedules_, MakeSchedules(*made->own_graph_, whole.schedules_));
  Schedule& schedule = made->schedules_.front();
  schedule.open_dims = std::move(variant.open_dims);
  for (ScheduledNode& scheduled : schedule.nodes) {
    const auto found = variant.overwritten_inputs.find(scheduled.node);
    if (found != variant.overwritten_inputs.end()) scheduled.overwritten_input = found->second;
  }
  ASSIGN_OR_RETURN(made->idle_sessions_.emplace_back(),
                   Session::Open(made->schedules_, whole.pool_));
  return made;
}

Status Executable::Run(ArrayRef<Datum> inputs, MutableArrayRef<Datum> outputs,
                       const RunSettings& settings) const {
  ASSIGN_OR_RETURN(std::unique_ptr<Session> session, BorrowSession());
  Status status = session->Run(inputs, outputs, settings);
  const std::lock_guard lock(ForkSafeMutex<Executable>());
  idle_sessions_.push_back(std::move(session));
  return status;
}

Result<std::unique_ptr<Session>> Executable::BorrowSession() const {
  {
    const std::lock_guard lock(ForkSafeMutex<Executable>());
    if (!idle_sessions_.empty()) {
      std::unique_ptr<Session> session = std::move(idle_sessions_.back());
      idle_sessions_.pop_back();
      return session;
    }
  }
  return Session::Open(schedules_, pool_);
}

}  // namespace openatc
