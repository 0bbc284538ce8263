#include "register/definition/claims.h"

#include <llvm/ADT/StringExtras.h>

#include <utility>

#include "register/definition/node_form.h"

namespace openatc {
namespace {

constexpr std::string_view kLayoutClaimAttr = "ge.layout_claim";
constexpr std::string_view kElementwise = "elementwise";
constexpr std::string_view kChannelsLast = "channels last";

// The claim gives the shapes, with their free dims, and the operator's own rule has to agree.
Status InferElementwise(const OpDef::Rule& own_rule, InferContext& c) {
  if (own_rule) RETURN_IF_ERROR(own_rule(c));
  Shape broadcast;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!c.has_input(i)) continue;
    const Result<Shape> joint = Broadcast(broadcast, c.shape(i));
    RETURN_IF_ERROR(joint.status().Fix(
        "the operator claims to be elementwise: give it inputs that broadcast, or drop the claim"));
    broadcast = *joint;
  }
  for (int i = 0; i < c.num_outputs() && broadcast.has_rank(); ++i) {
    if (ProvablyDiffer(c.output(i).shape, broadcast)) {
      return Error(Code::kPlugin,
                   "{} claims to be elementwise, but its rule gives output {} the shape {}, where "
                   "the inputs broadcast to {}",
                   c.node().op(), i, c.output(i).shape, broadcast)
          .Fix("correct the shape rule, or drop the claim");
    }
    RETURN_IF_ERROR(c.SetShape(i, broadcast));
  }
  return OkStatus();
}

}  // namespace

Status ApplyClaims(const Claims& claims, bool takes_any_attribute, OpDef& def) {
  const AttrDef* layout = def.FindAttr(kChannelsLastAttr);
  if (claims.takes_channels_last &&
      (layout == nullptr ? !takes_any_attribute : layout->kind != AttrKind::kInt)) {
    return Error(Code::kPlugin, "{} claims to take channels last, but has no bool attribute {}",
                 def.name, kChannelsLastAttr)
        .Fix(
            "declare that attribute, with the default false, and have the rule and the kernel "
            "read it; or drop the claim");
  }
  def.is_pure = claims.is_pure;
  def.is_elementwise = claims.is_elementwise;
  def.takes_channels_last = claims.takes_channels_last;
  if (claims.works_in_place) def.in_place_inputs = {0};
  if (claims.is_elementwise) {
    def.infer_shape = std::bind_front(InferElementwise, std::move(def.infer_shape));
  }
  return OkStatus();
}

std::vector<std::string_view> ClaimsOf(const OpDef& def) {
  std::vector<std::string_view> words;
  if (def.is_pure) words.emplace_back("pure");
  if (def.is_elementwise) words.push_back(kElementwise);
  if (!def.in_place_inputs.empty()) words.emplace_back("in place");
  if (def.takes_channels_last) words.push_back(kChannelsLast);
  return words;
}

bool HasChannelsLast(const Node& node) {
  const Attribute* given = node.attrs.Find(kChannelsLastAttr);
  return given != nullptr && (given->kind() != AttrKind::kInt || given->Int() != 0);
}

Attributes WithChannelsLast(const Node& node) {
  Attributes attrs = node.attrs;
  attrs.Set(kChannelsLastAttr, 1);
  if (IsLeftToKernel(node, kChannelsLastAttr)) {
    std::vector<std::string> names = attrs.Get(kLeftToKernelAttr).Strings().vec();
    std::erase(names, kChannelsLastAttr);
    attrs.Set(kLeftToKernelAttr, std::move(names));
  }
  return attrs;
}

void RecordLayoutClaim(const OpDef& def, Attributes& attrs) {
  if (def.set != OpSet::kCustom) return;
  attrs.Set(kLayoutClaimAttr, std::string(def.is_elementwise ? kElementwise : kChannelsLast));
}

Status CheckLayoutClaim(const Node& node) {
  const Attribute* claim = node.attrs.Find(kLayoutClaimAttr);
  if (claim == nullptr || claim->kind() != AttrKind::kString ||
      llvm::is_contained(ClaimsOf(*node.def), claim->String())) {
    return OkStatus();
  }
  std::vector<std::string> libraries;
  for (const KernelDef& kernel : node.def->kernels) {
    const std::string library = kernel.library.empty() ? "the application" : kernel.library;
    if (!llvm::is_contained(libraries, library)) libraries.push_back(library);
  }
  return Error(Code::kPlugin, "the model relies on the claim \"{}\", which {} in {} does not make",
               claim->String(), node.op(), llvm::join(libraries, " or "))
      .Fix(
          "if the claim is true, add it to each library that has a kernel; or compile the model "
          "again with this form of the operator");
}

}  // namespace openatc
