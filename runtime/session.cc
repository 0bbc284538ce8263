#include "runtime/session.h"

#include <utility>

namespace openatc {
namespace {

// The caller may write to any tensor of a result. So one whose memory has another holder, be it a
// result, an input or an operator, is copied.
Status Separate(Datum& result, const BufferPool& pool) {
  if (result.is_none()) return OkStatus();
  if (result.is_tensor()) {
    if (pool.IsOnlyHolder(result.tensor().owner())) return OkStatus();
    ASSIGN_OR_RETURN(result, result.tensor().Clone());
    return OkStatus();
  }
  const bool is_map = result.is_map();
  // If the list itself is shared, its tensors now have a second holder.
  std::vector<Datum> items = std::exchange(result, {}).items();
  for (Datum& item : items) RETURN_IF_ERROR(Separate(item, pool));
  result =
      is_map ? Datum::Map(items[0].tensor(), items[1].tensor()) : Datum::Sequence(std::move(items));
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

Status Session::Run(ArrayRef<Datum> inputs, MutableArrayRef<Datum> results,
                    const RunSettings& settings) {
  RETURN_IF_ERROR(streams_.CheckProcess());
  settings_ = settings;
  // Without their owners, inputs are copied if they become results.
  borrowed_inputs_.clear();
  for (const Datum& input : inputs) {
    const Tensor& tensor = input.tensor();
    borrowed_inputs_.push_back(
        input.is_tensor() ? Tensor::View(tensor.dtype(), tensor.dims(), tensor.raw()) : input);
  }
  const Status status = runners_.at(main_).Run(borrowed_inputs_, results, settings);
  borrowed_inputs_.clear();
  buffers_.EndRun();
  const Status finished = streams_.Finish();
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(finished);
  for (Datum& result : results) RETURN_IF_ERROR(Separate(result, buffers_));
  return OkStatus();
}

Result<Tensor> Session::Allocate(DType dtype, DimsRef dims) {
  return buffers_.Allocate(dtype, dims);
}

Result<std::vector<Datum>> Session::RunSubgraph(const Graph& graph, ArrayRef<Datum> inputs) {
  std::vector<Datum> results(graph.outputs().size());
  RETURN_IF_ERROR(runners_.at(&graph).Run(inputs, results, settings_));
  return results;
}

}  // namespace openatc
