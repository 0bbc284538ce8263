// Passes that print what they see. PASS_FAULT in the environment makes the last one misbehave.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "register/register_pass.h"

namespace {

ge::Status ListNodes(ge::GraphPtr& graph) {
  for (const ge::GNode& node : graph->GetAllNodes()) {
    ge::AscendString type;
    node.GetType(type);
    std::fprintf(stderr, "[%s]", type.GetString());
    ge::Tensor value;
    if (type == "Mul" && node.GetInputConstData(1, value) == ge::GRAPH_SUCCESS) {
      std::fprintf(stderr, "by %g", *reinterpret_cast<const float*>(value.GetData()));
    }
  }
  return ge::SUCCESS;
}

ge::Status Misbehave(ge::GraphPtr& graph) {
  std::fputs("[last]", stderr);
  const std::string fault = std::getenv("PASS_FAULT") ? std::getenv("PASS_FAULT") : "";
  for (ge::GNode& node : graph->GetDirectNode()) {
    ge::AscendString type;
    node.GetType(type);
    if (type.ToString() == fault) graph->RemoveNode(node);
  }
  return fault == "status" ? ge::FAILED : ge::SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_PASS("ALast").CustomPassFn(Misbehave);
REGISTER_CUSTOM_PASS("List").CustomPassFn(ListNodes).Priority(20);
