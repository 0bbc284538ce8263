// One operator, as all its nodes together show it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "parser/onnx/missing_nodes.h"
#include "register/definition/op_def.h"
#include "tools/opptool/scaffold/text.h"

namespace openatc::scaffold {

struct DimRule {
  enum class Kind : uint8_t { kInput, kAttribute, kConstant, kOpen };

  Kind kind = Kind::kOpen;
  int index = 0;      // of the input or the attribute
  int64_t value = 0;  // the input's axis, or the constant
};

struct Port {
  // What stands for the port in a rule: of a variadic one, its first value.
  std::string First() const { return arity == Arity::kDynamic ? name + "[0]" : name; }

  std::string name;
  Arity arity = Arity::kRequired;
  std::vector<DType> dtypes;  // all that the model has here; never empty
  bool follows_t = false;     // it has the type of OperatorSpec::t_input
  std::string example;        // for a comment: "f32[batch,8]"
  int rank = -1;              // if all nodes agree

  // An output has the shape of an input, or else these dims.
  std::optional<int> same_as;
  std::vector<DimRule> dims;
  std::string remark;  // on how the rules were guessed
};

struct Attr {
  std::string model_name;
  std::string name;
  AttrKind kind = AttrKind::kInt;
  bool is_required = true;
  bool is_bool = false;  // an Int that is a flag
};

struct OperatorSpec {
  const OriginKey& key() const { return nodes[0].key; }
  std::string Title() const;  // "com.example::Snake", for a comment
  // Whether a node leaves out an input, but not the next.
  bool HasGaps() const;

  std::string name;  // "RoiAlign"
  std::string stem;  // of its files: "roi_align"
  std::vector<MissingNode> nodes;
  Lines origins;  // one for each version
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Attr> attrs;
  std::optional<int> t_input;  // the first whose type differs among the nodes
};

// In the order of their first nodes.
Result<std::vector<OperatorSpec>> MergeNodes(const std::vector<MissingNode>& nodes);

// Sets the outputs' rules and remarks.
void GuessShapes(OperatorSpec& op);

// The error for an operator that no package, or none of one style, can serve.
Status CannotServe(const OperatorSpec& op, std::string_view cause, std::string_view remedy);

}  // namespace openatc::scaffold
