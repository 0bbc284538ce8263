#include "opp/recurrent/gate_function.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

namespace openatc {
namespace {

using Kind = Activation::Kind;

struct NamedFunction {
  std::string_view name;
  double (*formula)(double x, double alpha, double beta);
  Kind vector_kind = Kind::kNone;
  // The defaults of the parameters that the function has.
  std::optional<float> alpha = std::nullopt;
  std::optional<float> beta = std::nullopt;
};

constexpr NamedFunction kFunctions[] = {
    {"Sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }, Kind::kSigmoid},
    {"Tanh", [](double x, double, double) { return std::tanh(x); }, Kind::kTanh},
    {"Relu", [](double x, double, double) { return x < 0 ? 0 : x; }, Kind::kRelu},
    {"LeakyRelu", [](double x, double a, double) { return x < 0 ? a * x : x; }, Kind::kLeakyRelu,
     0.01F},
    {"HardSigmoid", [](double x, double a, double b) { return std::clamp((a * x) + b, 0.0, 1.0); },
     Kind::kHardSigmoid, 0.2F, 0.5F},
    {"Affine", [](double x, double a, double b) { return (a * x) + b; }, Kind::kNone, 1.0F, 0.0F},
    {"ScaledTanh", [](double x, double a, double b) { return a * std::tanh(b * x); }, Kind::kNone,
     1.0F, 1.0F},
    {"ThresholdedRelu", [](double x, double a, double) { return x <= a ? 0 : x; }, Kind::kNone,
     1.0F},
    {"Elu", [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, Kind::kNone,
     1.0F},
    {"Softsign", [](double x, double, double) { return x / (1 + std::abs(x)); }},
    {"Softplus", [](double x, double,
                    double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
};

Result<const NamedFunction*> FunctionNamed(std::string_view name) {
  std::string remedy = "use one of:";
  for (const NamedFunction& function : kFunctions) {
    if (llvm::StringRef(name).equals_insensitive(function.name)) return &function;
    remedy.append(" ").append(function.name);
  }
  return Invalid("there is no activation \"{}\"", name).Fix(remedy);
}

// Only a function that has the parameter uses up an entry of its list.
float NextParameter(ArrayRef<float>& listed, std::optional<float> fallback) {
  if (!fallback || listed.empty()) return fallback.value_or(0);
  const float value = listed.front();
  listed = listed.drop_front();
  return value;
}

}  // namespace

void GateFunction::Apply(float* x, int64_t count) const {
  if (vector_kind != Kind::kNone) return Activate({vector_kind, alpha, beta}, x, x, count);
  for (int64_t i = 0; i < count; ++i) x[i] = static_cast<float>(formula(x[i], alpha, beta));
}

void GateFunction::Apply(double* x, int64_t count) const {
  for (int64_t i = 0; i < count; ++i) x[i] = formula(x[i], alpha, beta);
}

Result<std::vector<GateFunction>> GateFunctionsOf(const Attributes& attrs,
                                                  ArrayRef<std::string_view> defaults,
                                                  int64_t directions) {
  const ArrayRef<std::string> names = attrs.Strings("activations");
  const size_t count = defaults.size() * directions;
  // RNN's own default names both directions, and exporters copy it for one.
  if (!names.empty() && names.size() != count && (count != 1 || names.size() != 2)) {
    return Invalid("there are {} activations, not {}", names.size(), count)
        .Fix(fmt::format("name {} for each direction", defaults.size()));
  }
  ArrayRef<float> alphas = attrs.Floats("activation_alpha");
  ArrayRef<float> betas = attrs.Floats("activation_beta");
  std::vector<GateFunction> functions;
  for (size_t i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(const NamedFunction* named,
                     FunctionNamed(names.empty() ? defaults[i % defaults.size()] : names[i]));
    functions.push_back({.formula = named->formula,
                         .vector_kind = named->vector_kind,
                         .alpha = NextParameter(alphas, named->alpha),
                         .beta = NextParameter(betas, named->beta)});
  }
  return functions;
}

}  // namespace openatc
