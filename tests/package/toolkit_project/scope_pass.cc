// A pass for TensorFlow models, which has only to build.
#include "register/scope/scope_fusion_pass_register.h"

namespace ge {

class GeluScopePass : public ScopeBasePass {
 protected:
  std::vector<ScopeFusionPatterns> DefinePatterns() override {
    gelu_.SetSubType("Gelu").AddNodeOpTypeFeature(NodeOpTypeFeature("Erf", 1, 0));
    return {{{&gelu_}}};
  }
  std::string PassName() override { return "GeluScopePass"; }
  Status LastMatchScopesAndOPs(std::shared_ptr<ScopeGraph>& graph,
                               std::vector<ScopesResult>& results) override {
    results.emplace_back();
    results.back().SetScopes(graph->GetScopeTree()->GetAllScopes());
    return SUCCESS;
  }
  void GenerateFusionResult(const std::vector<Scope*>& /*scopes*/,
                            FusionScopesResult* result) override {
    result->InsertInputs("div", {0, kFusionDisableIndex});
    CHECK_INNER_NODE_CONDITION(result->AddInnerNode("gelu", "Gelu") != nullptr, result);
  }

 private:
  ScopePattern gelu_;
};

REGISTER_SCOPE_FUSION_PASS("GeluScopePass", GeluScopePass, false);

}  // namespace ge
