#include "runtime/session.h"

#include <llvm/ADT/DenseSet.h>

namespace openatc {
namespace {

// One value may be several outputs, and the caller may write to each.
Status SeparateResults(MutableArrayRef<Datum> results) {
  llvm::SmallDenseSet<const void*, 64> seen;
  for (Datum& result : results) {
    Tensor& tensor = result.tensor();
    if (!tensor.defined() || results.size() == 1 || seen.insert(tensor.raw()).second) continue;
    ASSIGN_OR_RETURN(tensor, tensor.Clone());
  }
  return OkStatus();
}

}  // namespace

Result<std::unique_ptr<Session>> Session::Open(ArrayRef<Schedule> schedules, ThreadPool& pool) {
  auto session = std::make_unique<Session>();
  KernelHost& host = *session;
  session->main_ = schedules.front().graph;
  for (const Schedule& schedule : schedules) {
    RETURN_IF_ERROR(session->runners_.try_emplace(schedule.graph, schedule, pool, host)
                        .first->second.Open(session->streams_));
  }
  return session;
}

Status Session::Run(ArrayRef<Datum> inputs, MutableArrayRef<Datum> results, RunObserver* observer) {
  RETURN_IF_ERROR(streams_.CheckProcess());
  observer_ = observer;
  // Without their owners, inputs are copied if they become results.
  borrowed_inputs_.clear();
  for (const Datum& input : inputs) {
    const Tensor& tensor = input.tensor();
    borrowed_inputs_.push_back(
        input.is_tensor() ? Tensor::View(tensor.dtype(), tensor.dims(), tensor.raw()) : input);
  }
  const Status status = runners_.at(main_).Run(borrowed_inputs_, results, observer);
  borrowed_inputs_.clear();
  const Status finished = streams_.Finish();
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(finished);
  return SeparateResults(results);
}

Result<Tensor> Session::Allocate(DType dtype, DimsRef dims) {
  return buffers_.Allocate(dtype, dims);
}

Result<std::vector<Datum>> Session::RunSubgraph(const Graph& graph, ArrayRef<Datum> inputs) {
  std::vector<Datum> results(graph.outputs().size());
  RETURN_IF_ERROR(runners_.at(&graph).Run(inputs, results, observer_));
  return results;
}

}  // namespace openatc
