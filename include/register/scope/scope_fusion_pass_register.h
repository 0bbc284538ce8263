// Passes that fuse a name scope of a TensorFlow model. TensorFlow models are not read, so a pass is
// never made or run: this header only lets an operator project that has some build and link.
// Nothing here records or finds anything.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "register/register.h"

namespace ge {

const int32_t kFusionDisableIndex = 99999;
const char* const kScopeToMultiNodes = "ScopeToMultiNodes";
const char* const kScopeInvalidType = "ScopeInvalidType";
const char* const kInputFromFusionScope = "InputFromFusionScope";
const char* const kOutputToFusionScope = "OutputToFusionScope";

class Scope {
 public:
  Status Name(AscendString& /*name*/) const { return FAILED; }
  Status LastName(AscendString& /*name*/) const { return FAILED; }
  Status SubType(AscendString& /*type*/) const { return FAILED; }
  Status AllNodesMap(std::unordered_map<AscendString, OperatorPtr>& /*nodes*/) const {
    return FAILED;
  }
  const Scope* GetFatherScope() const { return nullptr; }
  Scope* GetSubScope(NameRef /*name*/) const { return nullptr; }
  const std::vector<Scope*>& GetAllSubScopes() const { return none_; }

 private:
  std::vector<Scope*> none_;
};

class ScopeTree {
 public:
  const std::vector<Scope*>& GetAllScopes() const { return none_; }

 private:
  std::vector<Scope*> none_;
};

class ScopeGraph {
 public:
  const ScopeTree* GetScopeTree() const { return nullptr; }
};

struct NodeOpTypeFeature {
  NodeOpTypeFeature(NameRef /*type*/, int /*count*/, int /*step*/ = 0) {}
};

struct ScopeFeature {
  ScopeFeature(NameRef /*sub_type*/, int32_t /*count*/, NameRef /*suffix*/ = "",
               NameRef /*sub_scope*/ = "", int /*step*/ = 0) {}
};

class ScopePattern {
 public:
  ScopePattern& SetSubType(NameRef /*type*/) { return *this; }
  ScopePattern& AddNodeOpTypeFeature(const NodeOpTypeFeature& /*feature*/) { return *this; }
  ScopePattern& AddScopeFeature(const ScopeFeature& /*feature*/) { return *this; }
};

using ScopeFusionPatterns = std::vector<std::vector<ScopePattern*>>;

class ScopesResult {
 public:
  void SetScopes(const std::vector<Scope*>& /*scopes*/) {}
  void SetNodes(const std::vector<OperatorPtr>& /*nodes*/) {}
};

class FusionScopesResult {
 public:
  class InnerNodeInfo {
   public:
    InnerNodeInfo& InsertInput(NameRef /*from*/, int32_t /*output*/) { return *this; }
    InnerNodeInfo& InsertOutput(NameRef /*to*/, int32_t /*input*/) { return *this; }
    graphStatus BuildInnerNode() { return GRAPH_FAILED; }
    Operator* MutableOperator() { return &node_; }

   private:
    Operator node_;
  };

  void SetName(NameRef /*name*/) {}
  void SetType(NameRef /*type*/) {}
  void SetDescription(NameRef /*text*/) {}
  void InsertInputs(NameRef /*node*/, const std::vector<int32_t>& /*places*/) {}
  void InsertOutputs(NameRef /*node*/, const std::vector<int32_t>& /*places*/) {}
  const std::vector<OperatorPtr>& Nodes() const { return none_; }
  InnerNodeInfo* AddInnerNode(NameRef /*name*/, NameRef /*type*/) { return nullptr; }
  graphStatus CheckInnerNodesInfo() { return GRAPH_FAILED; }

 private:
  std::vector<OperatorPtr> none_;
};

class ScopeBasePass {
 public:
  virtual ~ScopeBasePass() = default;

 protected:
  virtual std::vector<ScopeFusionPatterns> DefinePatterns() = 0;
  virtual std::string PassName() = 0;
  virtual Status LastMatchScopesAndOPs(std::shared_ptr<ScopeGraph>& graph,
                                       std::vector<ScopesResult>& results) = 0;
  virtual void GenerateFusionResult(const std::vector<Scope*>& scopes,
                                    FusionScopesResult* result) = 0;
};

}  // namespace ge

#define CHECK_INNER_NODE_CONDITION(condition, result)                      \
  do {                                                                     \
    if (!(condition)) {                                                    \
      if ((result) != nullptr) (result)->SetType(::ge::kScopeInvalidType); \
      return;                                                              \
    }                                                                      \
  } while (false)

#define REGISTER_SCOPE_FUSION_PASS(name, pass, is_general) \
  static_assert(std::is_base_of<::ge::ScopeBasePass, pass>::value, "not a ge::ScopeBasePass")
