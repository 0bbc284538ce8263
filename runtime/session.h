// All that changes while a model runs. One call uses a session at a time.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "graph/data/buffer_pool.h"
#include "runtime/graph_runner.h"

namespace openatc {

class Session final : private KernelHost {
 public:
  // The first schedule is that of the main graph.
  static Result<std::unique_ptr<Session>> Open(ArrayRef<Schedule> schedules, ThreadPool& pool);

  Status Run(ArrayRef<Datum> inputs, MutableArrayRef<Datum> results, const RunSettings& settings);

 private:
  Result<Tensor> Allocate(DType dtype, DimsRef dims) override;
  Result<std::vector<Datum>> RunSubgraph(const Graph& graph, ArrayRef<Datum> inputs) override;

  const Graph* main_ = nullptr;
  RunSettings settings_;
  BufferPool buffers_;
  DeviceStreams streams_;  // outlives the nodes' states
  std::unordered_map<const Graph*, GraphRunner> runners_;
  std::vector<Datum> borrowed_inputs_;
};

}  // namespace openatc
