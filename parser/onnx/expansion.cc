#include "parser/onnx/expansion.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <llvm/ADT/DenseMap.h>

#include <algorithm>
#include <climits>

#include "graph/ir/limits.h"

namespace openatc {
namespace {

using google::protobuf::io::CodedInputStream;

bool NestsDeeper(CodedInputStream& stream, const google::protobuf::Descriptor& type, int levels) {
  if (levels < 0) return true;
  using Wire = google::protobuf::internal::WireFormatLite;
  while (const uint32_t tag = stream.ReadTag()) {
    const auto* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (field == nullptr || field->message_type() == nullptr ||
        Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&stream, tag)) return false;
      continue;
    }
    const CodedInputStream::Limit outer = stream.ReadLengthAndPushLimit();
    if (NestsDeeper(stream, *field->message_type(), levels - 1)) return true;
    stream.PopLimit(outer);
  }
  return false;
}

class NodeCounter {
 public:
  explicit NodeCounter(const OperatorTable& operators) : operators_(operators) {}

  Result<int64_t> Count(const NodeList& nodes, const Opsets& opsets, int depth) {
    if (depth > kMaxNesting) return NestedTooDeeply();
    int64_t total = nodes.size();
    for (const onnx::NodeProto& node : nodes) {
      for (const onnx::GraphProto* graph : SubgraphsOf(node)) {
        ASSIGN_OR_RETURN(const int64_t inner, Count(graph->node(), opsets, depth + 1));
        total += inner;
      }
      if (const LocalFunction* function = operators_.Resolve(node, opsets).function) {
        ASSIGN_OR_RETURN(const int64_t body, CountBody(*function, depth + 1));
        total += body;
      }
      if (total > kMaxNodes) return TooManyNodes();
    }
    return total;
  }

 private:
  // A call of itself counts as nothing here: the importer reports it.
  Result<int64_t> CountBody(const LocalFunction& function, int depth) {
    const auto [known, is_new] = bodies_.try_emplace(&function, 0);
    if (!is_new) return known->second;
    ASSIGN_OR_RETURN(const int64_t count, Count(function.proto->node(), function.opsets, depth));
    return bodies_[&function] = count;
  }

  const OperatorTable& operators_;
  llvm::DenseMap<const LocalFunction*, int64_t> bodies_;
};

}  // namespace

Status CheckMessageNesting(std::string_view model_bytes) {
  const int limit = CodedInputStream::GetDefaultRecursionLimit();
  CodedInputStream stream(reinterpret_cast<const uint8_t*>(model_bytes.data()),
                          static_cast<int>(std::min<size_t>(model_bytes.size(), INT_MAX)));
  if (!NestsDeeper(stream, *onnx::ModelProto::descriptor(), limit)) return OkStatus();
  return Unsupported("its subgraphs or types nest more than the limit of {} messages deep", limit)
      .Fix("flatten the model: each subgraph within another takes three levels");
}

Status CheckExpansion(const onnx::GraphProto& graph, const OperatorTable& operators) {
  return NodeCounter(operators).Count(graph.node(), operators.opsets(), 0).status();
}

}  // namespace openatc
