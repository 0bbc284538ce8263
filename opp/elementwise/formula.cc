#include "opp/elementwise/formula.h"

#include <algorithm>
#include <atomic>

#include "register/lookup/registry.h"

namespace openatc {
namespace {

class FormulaKernel final : public Kernel {
 public:
  explicit FormulaKernel(Formula formula) : formula_(formula) {}

  Formula formula() const { return formula_; }

  Status Prepare(PrepareContext& c) override {
    const DType dtype = c.dtype(c.num_inputs() - 1);
    coefficients_ = formula_.read(c.attrs());
    code_ = formula_.select(dtype, coefficients_);
    if (code_.run == nullptr) return NoKernelFor(dtype);
    SmallVector<BroadcastLoop::Operand, 3> operands;
    for (int i = 0; i < c.num_inputs(); ++i) operands.push_back({c.dims(i), SizeOf(c.dtype(i))});
    using enum BroadcastLoop::Repeats;
    loop_ = BroadcastLoop(c.output_dims(0), operands, code_.takes_repeats ? kFlagged : kExpanded);
    element_size_ = SizeOf(c.output(0).dtype);
    return OkStatus();
  }

  bool Unprepare() override { return true; }

  Status Run(RunContext& c) override {
    SmallVector<const void*, 3> data;
    for (int i = 0; i < c.num_inputs(); ++i) data.push_back(c.input(i).raw());
    std::byte* y = c.output(0).raw();
    std::atomic<bool> failed = false;
    loop_.Run(data, c.pool(), code_.cost, [&](const BroadcastSpan& span) {
      if (!code_.run(span, y + span.offset * element_size_, coefficients_)) failed = true;
    });
    if (!failed) return OkStatus();
    return Invalid("integer division by zero").Fix("keep the divisor from being 0, or use floats");
  }

 private:
  Formula formula_;
  Coefficients coefficients_;
  SpanCode code_;
  BroadcastLoop loop_;
  size_t element_size_ = 0;
};

bool MapsFloatsToFloat(const OpDef& def) {
  if (def.symbols.size() != 1 || !def.symbols[0].second.Has(DType::kF32)) return false;
  const auto is_symbol = [&](const PortDef& port) { return port.type == def.symbols[0].first; };
  return std::all_of(def.inputs.begin(), def.inputs.end(), is_symbol) &&
         std::all_of(def.outputs.begin(), def.outputs.end(), is_symbol);
}

}  // namespace

std::unique_ptr<Kernel> MakeFormulaKernel(Formula formula) {
  return std::make_unique<FormulaKernel>(formula);
}

std::optional<Formula> FindFloatFormula(std::string_view op, int arity) {
  const OpDef* def = FindBuiltIn(op);
  if (def == nullptr || !def->is_elementwise || def->kernels.empty()) return std::nullopt;
  if (def->inputs.size() != arity || !MapsFloatsToFloat(*def)) return std::nullopt;
  const std::unique_ptr<Kernel> kernel = def->kernels[0].make_kernel();
  const auto* formula_kernel = dynamic_cast<const FormulaKernel*>(kernel.get());
  if (formula_kernel == nullptr) return std::nullopt;
  return formula_kernel->formula();
}

void UnaryPorts(OpDeclaration& op) {
  op.INPUT(x, "T").OUTPUT(y, "T").Infer(SameShape).ViaFloat().InPlace({0});
}

void BinaryPorts(OpDeclaration& op) {
  op.INPUT(a, "T").INPUT(b, "T").OUTPUT(c, "T").Infer(BroadcastShape).ViaFloat().InPlace({0, 1});
}

DType WithoutSign(DType dtype) {
  switch (dtype) {
    case DType::kBool:
    case DType::kI8:
      return DType::kU8;
    case DType::kI16:
      return DType::kU16;
    case DType::kI32:
      return DType::kU32;
    case DType::kI64:
      return DType::kU64;
    default:
      return dtype;
  }
}

}  // namespace openatc
