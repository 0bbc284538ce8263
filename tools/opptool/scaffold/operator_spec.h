// One operator, as all its nodes together show it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "parser/plugin/missing_node.h"
#include "register/definition/op_def.h"
#include "tools/opptool/scaffold/formula.h"
#include "tools/opptool/scaffold/text.h"

namespace openatc::scaffold {

// The claims, as --claim and Python spell them.
inline constexpr std::string_view kPure = "pure";
inline constexpr std::string_view kElementwise = "elementwise";
inline constexpr std::string_view kInPlace = "in_place";
inline constexpr std::string_view kChannelsLast = "channels_last";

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
  std::vector<Formula> dims;
  bool is_unexplained = false;  // the model declares what these do not give
  std::string remark;           // on how the rules were guessed
};

struct Attr {
  bool NamesAxes() const;

  std::string model_name;
  std::string name;
  AttrKind kind = AttrKind::kInt;
  bool is_required = true;
  bool is_bool = false;    // an Int that is a flag
  bool is_layout = false;  // channels_last, which the compiler sets and no node has
};

struct OperatorSpec {
  const OriginKey& key() const { return nodes[0].key; }
  bool is_caffe() const { return key().framework == Framework::kCaffe; }
  std::string Title() const;  // "com.example::Snake", for a comment
  // Whether a node leaves out an input, but not the next.
  bool HasGaps() const;
  bool HasVariadicOutput() const { return outputs.back().arity == Arity::kDynamic; }
  bool Claims(std::string_view claim) const { return llvm::is_contained(claims, claim); }
  // Of a leaf that reads an attribute. `position` is an output's among the variadic ones.
  std::optional<int64_t> AttributeValue(const Formula& leaf, const MissingNode& node,
                                        size_t position) const;

  std::string name;  // "RoiAlign"
  std::string stem;  // of its files: "roi_align"
  std::vector<MissingNode> nodes;
  Lines origins;  // one for each version
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Attr> attrs;
  std::optional<int> t_input;  // the first whose type differs among the nodes
  Formula count;               // of the variadic outputs, where an attribute gives it
  Lines claims;
};

// In the order of their first nodes. `sees_outputs` holds for a style whose kernels can ask how
// many outputs their node has.
Result<std::vector<OperatorSpec>> MergeNodes(const std::vector<MissingNode>& nodes,
                                             bool sees_outputs);

// As the compiler has inferred it, or else as the model declares it.
Formula FormulaOf(const MissingNode::Input& input, int axis);
// Whether it is a constant of a few integers, for which made-up values would not do.
bool HoldsSizes(const MissingNode::Input& input);

// Sets the outputs' rules and remarks.
void GuessShapes(OperatorSpec& op);

// The error for an operator that no package, or none of one style, can serve.
Status CannotServe(const OperatorSpec& op, std::string_view cause, std::string_view remedy);

}  // namespace openatc::scaffold
