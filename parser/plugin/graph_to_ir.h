// Turns GE's operators and graphs into nodes of the IR. A plugin's operator becomes one node, and a
// built-in one is lowered onto ours.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "graph/graph.h"
#include "graph/ir/ir.h"
#include "parser/onnx/parser.h"
#include "plugin/ge/handles.h"

namespace openatc {

// Where new nodes go, and what they are called.
struct NodePlace {
  const Resolver& resolver;
  Graph& graph;
  std::string name;
  std::string origin;
  int depth = 0;  // of subgraphs
};

// Inputs and results are in the order of the operator's ports. An absent input is null.
Result<std::vector<Value*>> AddGeOperator(const NodePlace& place, const GeOperator& op,
                                          ArrayRef<Value*> inputs);

// Adds the graph in place of one node. The Data of index k stands for inputs[k].
Result<std::vector<Value*>> InlineGeGraph(const NodePlace& place, const ge::Graph& graph,
                                          ArrayRef<Value*> inputs);

// A whole graph, whose inputs are its Data operators in the order of their indices, with the types
// of their descriptions. Output j of the operator "name" is called "name:j", unless a NetOutput
// names it.
Result<std::unique_ptr<Graph>> ConvertGeGraph(const ge::Graph& graph,
                                              const InputEditor& edit_inputs = nullptr,
                                              const Resolver& resolver = {});

// Whether a plugin's kernel runs the operator, rather than built-in ones.
bool HasClass(const Resolver& resolver, const GeOperator& op);

}  // namespace openatc
