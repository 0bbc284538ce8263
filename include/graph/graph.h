// A graph of operators, built by hand or in a ParseOpToGraphFn callback.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/gnode.h"
#include "graph/operator.h"

namespace openatc {
struct GeGraph;
}

namespace ge {

// A handle: copies share one graph. It holds every operator that is connected to an input, to an
// output, or to an operator that was added.
class OPENATC_PLUGIN_API Graph {
 public:
  Graph();
  explicit Graph(NameRef name);
  Graph(const Graph&) = default;
  Graph& operator=(const Graph&) = default;

  graphStatus GetName(AscendString& name) const;
  std::string GetName() const {
    AscendString name;
    GetName(name);
    return name.ToString();
  }
  // True once it has an operator.
  bool IsValid() const;

  Graph& SetInputs(const std::vector<Operator>& inputs);
  // Every output of each operator. Without SetOutputs, the results are those of the operators
  // that nothing reads.
  Graph& SetOutputs(const std::vector<Operator>& outputs);
  // The listed outputs of each operator; an empty list means all.
  Graph& SetOutputs(const std::vector<std::pair<Operator, std::vector<size_t>>>& outputs);
  Graph& SetOutputs(const std::vector<std::pair<Operator, AscendString>>& outputs);
  Graph& SetOutputs(const std::vector<std::pair<Operator, std::string>>& outputs) {
    std::vector<std::pair<Operator, AscendString>> named;
    named.reserve(outputs.size());
    for (const auto& output : outputs) {
      named.emplace_back(output.first, AscendString(output.second));
    }
    return SetOutputs(named);
  }
  // Settles a braced list of operators, which could otherwise mean any of the above.
  Graph& SetOutputs(std::initializer_list<Operator> outputs) {
    return SetOutputs(std::vector<Operator>(outputs));
  }

  graphStatus AddOp(const Operator& op);
  GNode AddNodeByOp(const Operator& op);
  graphStatus FindOpByName(NameRef name, Operator& op) const;
  graphStatus FindOpByType(NameRef type, std::vector<Operator>& ops) const;
  graphStatus GetAllOpName(std::vector<AscendString>& names) const;

  std::vector<GNode> GetDirectNode() const;
  // Also the nodes of subgraphs.
  std::vector<GNode> GetAllNodes() const;
  // Also removes the node's edges.
  graphStatus RemoveNode(GNode& node);
  // Fails if the input has an edge already.
  graphStatus AddDataEdge(GNode& source, int32_t output, GNode& target, int32_t input);
  graphStatus AddControlEdge(GNode& source, GNode& target);
  // Ports of -1 name a control edge.
  graphStatus RemoveEdge(GNode& source, int32_t output, GNode& target, int32_t input);

 private:
  friend struct HandleAccess;
  std::shared_ptr<openatc::GeGraph> impl_;
};

}  // namespace ge
