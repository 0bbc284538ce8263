// The text form of a graph, which docs/architecture.md describes:
//
//   graph @main(%x: f32[n,4]) {
//     %w = const f32[4] {1, 2, 3, 4}
//     %y = Mul(%x, %w) : f32[n,4]
//     %z = LeakyRelu(%y) {alpha=0.5} : f32[n,4]
//     return %z
//   }
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"
#include "graph/ir/ir.h"

namespace openatc {

// A tensor of more than `max_elements` is printed as `{...}`, which does not parse back.
std::string PrintGraph(const Graph& graph,
                       int64_t max_elements = std::numeric_limits<int64_t>::max());

// Node types are optional. `const f32[8,8] random` gives repeatable values in [-1, 1), and a single
// value fills a tensor.
Result<std::unique_ptr<Graph>> ParseGraph(std::string_view text);

}  // namespace openatc
