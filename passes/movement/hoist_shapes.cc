// Reads each size from the first value that has it. Exporters measure the tensor at hand, which
// gives it a second reader, and that would keep it from being fused away.
#include <llvm/ADT/STLExtras.h>

#include <map>
#include <string>

#include "graph/shapes/dim_names.h"
#include "passes/rewriter.h"
#include "register/definition/op_def.h"

namespace openatc {
namespace {

class ShapeHoister {
 public:
  explicit ShapeHoister(Graph& graph) : graph_(graph), builder_(graph) {}

  Result<bool> Run() {
    for (Value* input : graph_.inputs()) Record(input);
    for (Node& node : graph_.nodes()) {
      if (node.Is("Shape")) Hoist(node);
      for (Value* output : node.outputs()) Record(output);
    }
    RETURN_IF_ERROR(builder_.status());
    return has_hoisted_;
  }

 private:
  struct Source {
    Value* value;
    int axis;
    int64_t factor = 1;
  };

  // Merging heads into the batch makes a multiple of a size of an input.
  std::optional<Source> AsMultiple(Dim size) const {
    for (const std::string& name : NamesIn(size)) {
      const auto found = sources_.find(Dim::Named(name).ToString());
      if (found == sources_.end()) continue;
      const Source& named = found->second;
      const Dim unit = named.value->shape()[named.axis];
      const Dim factor = FloorDiv(size, unit);
      if (factor.is_constant() && factor * unit == size) {
        return Source{named.value, named.axis, factor.value()};
      }
    }
    return std::nullopt;
  }

  void Record(Value* value) {
    for (int axis = 0; value->type.is_tensor() && axis < value->shape().rank(); ++axis) {
      const Dim size = value->shape()[axis];
      if (size.is_constant() || size.is_unknown()) continue;
      const auto [entry, is_new] = sources_.try_emplace(size.ToString(), Source{value, axis});
      if (!is_new) continue;
      entry->second = AsMultiple(size).value_or(entry->second);
    }
  }

  void Hoist(Node& shape) {
    const auto& sizes = shape.output()->type.elements;
    if (!sizes || sizes->empty()) return;
    for (const Dim size : *sizes) {
      if (!size.is_constant() && !sources_.contains(size.ToString())) return;
    }
    has_hoisted_ = true;
    builder_.SetPlace(shape.name, shape.origin, &shape);
    std::vector<Value*> parts;
    for (const Dim size : *sizes) parts.push_back(Measure(size));
    graph_.ReplaceAllUses(
        shape.output(), parts.size() == 1 ? parts[0] : builder_.Op("Concat", parts, {{"axis", 0}}));
  }

  // Where the size first comes of broadcasting two others, as in attention's masked scores, an
  // empty tensor of [0, size] that is broadcast in the same way. Null for any other size.
  Value* BroadcastAlike(const Source& source) {
    const Node* node = source.value->producer();
    if (node == nullptr || !node->def->is_elementwise || source.factor != 1) return nullptr;
    const int axis = source.axis - source.value->shape().rank();
    SmallVector<Dim, 2> sizes;
    for (const Value* input : node->inputs()) {
      if (input == nullptr || input->shape().rank() < -axis) continue;
      const Dim size = input->shape()[axis];
      if (size == 1 || llvm::is_contained(sizes, size)) continue;
      if (size.is_constant() || !sources_.contains(size.ToString())) return nullptr;
      sizes.push_back(size);
    }
    if (sizes.size() != 2) return nullptr;
    Value* dims = builder_.Op("Concat", {builder_.Ints({0}), Measure(sizes[0])}, {{"axis", 0}});
    return builder_.Op("Expand", {builder_.Op("ConstantOfShape", {dims}), Measure(sizes[1])});
  }

  Value* Measure(Dim size) {
    if (size.is_constant()) return builder_.Ints({size.value()});
    Source& source = sources_.at(size.ToString());
    if (Value* empty = BroadcastAlike(source)) source = {empty, 1};
    Value* unit =
        builder_.Op("Shape", {source.value}, {{"start", source.axis}, {"end", source.axis + 1}});
    return source.factor == 1 ? unit : builder_.Op("Mul", {unit, builder_.Ints({source.factor})});
  }

  Graph& graph_;
  Builder builder_;
  std::map<std::string, Source> sources_;
  bool has_hoisted_ = false;
};

Result<bool> HoistShapes(Graph& graph, const GraphSurvey& /*survey*/,
                         const PassOptions& /*options*/) {
  return ShapeHoister(graph).Run();
}

const PassRegistration kPass("hoist-shapes", HoistShapes);

}  // namespace
}  // namespace openatc
