// The few lines with which atc describes an offline model.
#pragma once

#include <optional>
#include <string>

#include "atc/options/options.h"
#include "om/program.h"

namespace openatc {

// Those of subgraphs included.
size_t CountNodes(const Graph& graph);

struct SummaryFacts {
  std::string path;
  std::optional<size_t> num_imported_nodes;
  ArrayRef<InputShape> shape_hint;
};

// The file's size, the inputs, outputs, gears, nodes, plugins and memory.
std::string Summarize(const Program& program, const SummaryFacts& facts);

}  // namespace openatc
