// Replaces an If by one of its branches, where folding has made its condition a constant.
#include <llvm/ADT/DenseMap.h>

#include <utility>
#include <vector>

#include "passes/rewriter.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

Match InlineIf(Node& choice, Rewriter& rw) {
  const std::optional<double> condition = ScalarConstant(choice.input(0));
  if (!condition) return rw.Skip("the condition is not a constant");

  Graph& branch = *choice.subgraphs[*condition != 0 ? 0 : 1].graph;
  llvm::DenseMap<const Value*, Value*> copies;
  for (int i = 0; i < branch.inputs().size(); ++i) copies[branch.inputs()[i]] = choice.input(i + 1);
  for (const Value* constant : branch.constants()) {
    if (!constant->IsUnused()) copies[constant] = rw.Constant(*constant->constant());
  }
  const auto copies_of = [&](ArrayRef<Value*> values) {
    std::vector<Value*> found;
    for (const Value* value : values) found.push_back(copies.lookup(value));
    return found;
  };
  for (Node& node : branch.nodes()) {
    rw.SetPlace(node.name, node.origin, &choice);
    const std::vector<Value*> outputs =
        rw.Apply(*node.def, copies_of(node.inputs()), node.num_outputs(), node.attrs,
                 std::move(node.subgraphs));
    for (int i = 0; i < node.num_outputs(); ++i) copies[node.output(i)] = outputs[i];
  }
  const Match match = rw.Replace(choice, copies_of(branch.outputs()));
  // The copies now make the branch's checks, which would keep the If alive.
  choice.subgraphs.clear();
  return match;
}

const PassRegistration kPass("inline-if", Patterns({{"If", InlineIf}}));

}  // namespace
}  // namespace openatc
