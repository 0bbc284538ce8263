#include "opp/conv/packed_chain.h"

#include <string>
#include <vector>

#include "register/definition/op_def.h"
#include "register/definition/reg_op.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

Result<SmallVector<LaterStage, 2>> ReadLaterStages(const Attributes& attrs) {
  SmallVector<LaterStage, 2> stages;
  if (!attrs.Has("later_outputs")) return stages;
  const DimsRef outputs = attrs.Ints("later_outputs");
  if (outputs.size() >= kMaxChainStages || !attrs.Has("later_names") ||
      !attrs.Has("later_factors") || attrs.Strings("later_names").size() != 2 * outputs.size() ||
      attrs.Floats("later_factors").size() != 2 * outputs.size()) {
    return Invalid("the lists of later stages do not fit each other");
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const ArrayRef<std::string> names = attrs.Strings("later_names").slice(2 * i, 2);
    const ArrayRef<float> factors = attrs.Floats("later_factors").slice(2 * i, 2);
    const std::optional<ConvAlgorithm> algorithm = ParseConvAlgorithm(names[0]);
    const std::optional<Activation::Kind> kind = ParseActivation(names[1]);
    if (!algorithm || !IsDirect(*algorithm) || !kind) {
      return Unsupported("no later stage is \"{}\" with \"{}\"", names[0], names[1])
          .Fix("compile the model again");
    }
    stages.push_back({*algorithm, outputs[i], {*kind, factors[0], factors[1]}});
  }
  return stages;
}

}  // namespace

void PackedChain::DeclareAttributes(OpDeclaration& op) {
  op.OPTIONAL_ATTR(parts, ListInt)  // the begin and end of each
      .OPTIONAL_ATTR(norm, ListFloat)
      .OPTIONAL_ATTR(planar_x, Int)
      .OPTIONAL_ATTR(planar_y, Int)
      .OPTIONAL_ATTR(later_outputs, ListInt)
      .OPTIONAL_ATTR(later_names, ListString)    // of each one's algorithm and activation
      .OPTIONAL_ATTR(later_factors, ListFloat);  // each activation's alpha and beta
}

Result<PackedChain> PackedChain::Read(const Attributes& attrs) {
  ASSIGN_OR_RETURN(PackedLayer first, PackedLayer::Read(attrs));
  PackedChain chain{std::move(first)};
  ASSIGN_OR_RETURN(chain.later, ReadLaterStages(attrs));
  const DimsRef ends = attrs.Has("parts") ? attrs.Ints("parts") : DimsRef();
  for (size_t i = 0; i < ends.size(); i += 2) {
    if (i + 1 == ends.size() || ends[i] < 0 || ends[i] >= ends[i + 1]) {
      return Invalid("the parts {} are no ranges of channels", ToString(ends));
    }
    chain.parts.push_back({ends[i], ends[i + 1]});
  }
  if (attrs.Has("norm")) chain.norm = attrs.Floats("norm").vec();
  chain.is_x_planar = attrs.Has("planar_x") && attrs.Bool("planar_x");
  chain.is_y_planar = attrs.Has("planar_y") && attrs.Bool("planar_y");
  return chain;
}

void PackedChain::Write(Attributes& attrs) const {
  const auto set_if = [&](bool is_needed, std::string_view name, Attribute value) {
    is_needed ? attrs.Set(name, std::move(value)) : attrs.Erase(name);
  };
  Dims ends;
  for (const IndexRange& part : parts) ends.append({part.begin, part.end});
  Dims outputs;
  std::vector<std::string> names;
  std::vector<float> factors;
  for (const LaterStage& stage : later) {
    outputs.push_back(stage.outputs);
    names.emplace_back(ConvAlgorithmName(stage.algorithm));
    names.emplace_back(ActivationName(stage.activation.kind));
    factors.insert(factors.end(), {stage.activation.alpha, stage.activation.beta});
  }
  attrs.Set("algorithm", ConvAlgorithmName(first.algorithm));
  set_if(!parts.empty(), "parts", ends);
  set_if(!norm.empty(), "norm", norm);
  set_if(is_x_planar, "planar_x", 1);
  set_if(is_y_planar, "planar_y", 1);
  set_if(!later.empty(), "later_outputs", outputs);
  set_if(!later.empty(), "later_names", names);
  set_if(!later.empty(), "later_factors", factors);
}

Result<PackedLayer> PackedChain::Stage(int index) const {
  if (index == 0) return first;
  const LaterStage& stage = later[index - 1];
  Attributes attrs;
  for (const AttrDef& attr : FindBuiltIn("PackedConv")->attrs) {
    if (attr.default_value) attrs.Set(attr.name, *attr.default_value);
  }
  Dims weights(first.layer.weights().rank(), 1);
  weights[0] = stage.outputs;
  weights[1] = index == 1 ? first.layer.PlaceFilter().output_channels : later[index - 2].outputs;
  attrs.Set("weight_shape", weights);
  attrs.Set("algorithm", ConvAlgorithmName(stage.algorithm));
  ASSIGN_OR_RETURN(PackedLayer layer, PackedLayer::Read(attrs));
  layer.activation = stage.activation;
  return layer;
}

}  // namespace openatc
