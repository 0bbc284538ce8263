// Free dims through a plugin's shape rule, which takes only numbers.
//
// The compiler calls the rule on sample sizes, and finds a formula for each dim of the outputs. The
// node carries the formulas. They are a guess that the compiled graph relies on, so whenever the
// rule is given real sizes, its answer is held against them.
#pragma once

#include <string_view>

#include "register/definition/guarded_sampling.h"
#include "register/definition/infer.h"

namespace openatc {

// The name by which --disable_passes turns the tracing off.
inline constexpr std::string_view kTraceShapesStep = "trace-plugin-shapes";
// For each output, a shape as declared_outputs.h spells it.
inline constexpr std::string_view kTracedShapesAttr = "ge.traced_shapes";

// While it lives, this thread traces only if `is_enabled`, and samples equal nodes once. Nodes are
// made inside the callbacks of parser plugins and graph passes, which have no argument for it.
class ShapeTracingScope {
 public:
  explicit ShapeTracingScope(bool is_enabled);
  ~ShapeTracingScope();
  ShapeTracingScope(const ShapeTracingScope&) = delete;
  ShapeTracingScope& operator=(const ShapeTracingScope&) = delete;

 private:
  bool was_enabled_;
  GuardedSampler sampler_;
  GuardedSampler* outer_sampler_;
};

// Runs the rules of a new custom node, and gives it formulas where any are found.
Status RunRulesAndTrace(Node& node, InferContext& context);

// After the operator's own rule: adds what the node's formulas say, or fails if they disagree.
Status ApplyTracedShapes(const OpDef& def, InferContext& context);

// Such a node has to be planned even if nothing reads its outputs: a Shape of one may have been
// replaced by its formula. One whose subgraphs hold such a node has to run, since they are planned
// only then.
bool HasShapesToCheck(const Node& node);

}  // namespace openatc
