// The few lines with which atc describes an offline model.
#pragma once

#include <optional>
#include <string>

#include "om/program.h"

namespace openatc {

// Those of subgraphs included.
size_t CountNodes(const Graph& graph);

struct SummaryFacts {
  std::string path;
  std::optional<size_t> num_imported_nodes;
  std::string shape_hint;  // as the flag gives it
};

// The file's size, the inputs, outputs, gears, nodes, plugins and memory.
std::string Summarize(const Program& program, const SummaryFacts& facts);

}  // namespace openatc
