// An operator seen as a node of a graph: ports by number, and its neighbours.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "graph/operator.h"

namespace ge {

class GNode;
using GNodePtr = std::shared_ptr<GNode>;
using GraphPtr = std::shared_ptr<Graph>;
using ConstGraphPtr = std::shared_ptr<const Graph>;

// A handle: copies share one node.
class OPENATC_PLUGIN_API GNode {
 public:
  graphStatus GetName(AscendString& name) const { return op_.GetName(name); }
  graphStatus GetType(AscendString& type) const { return op_.GetOpType(type); }
  size_t GetInputsSize() const { return op_.GetInputsSize(); }
  size_t GetOutputsSize() const { return op_.GetOutputsSize(); }

  graphStatus GetInputDesc(int32_t index, TensorDesc& desc) const;
  graphStatus GetOutputDesc(int32_t index, TensorDesc& desc) const;
  graphStatus UpdateInputDesc(int32_t index, const TensorDesc& desc);
  graphStatus UpdateOutputDesc(int32_t index, const TensorDesc& desc);
  graphStatus GetInputConstData(int32_t index, Tensor& data) const;

  bool HasAttr(NameRef name) const {
    AttrValue value;
    return op_.GetAttr(name, value) == GRAPH_SUCCESS;
  }
  template <typename T>
  graphStatus GetAttr(NameRef name, T& value) const {
    return op_.GetAttr(name, value);
  }
  graphStatus SetAttr(NameRef name, const AttrValue& value) const;

  // The producer of an input and its output number, or null and -1.
  std::pair<GNodePtr, int32_t> GetInDataNodesAndPortIndexs(int32_t index) const;
  // The consumers of an output, each with its input number.
  std::vector<std::pair<GNodePtr, int32_t>> GetOutDataNodesAndPortIndexs(int32_t index) const;
  std::vector<GNodePtr> GetInControlNodes() const;
  std::vector<GNodePtr> GetOutControlNodes() const;

 private:
  friend struct HandleAccess;
  Operator op_;
};

}  // namespace ge
