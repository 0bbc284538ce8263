// How a built-in operator is declared: the clauses of a plugin's REG_OP, then its rules and kernel.
// The macros fill an OpDef directly and generate no class, which keeps the build short. Do not
// include this together with graph/operator_reg.h.
//
//   REG_OP(LeakyRelu)
//       .INPUT(x, "T")
//       .OUTPUT(y, "T")
//       .ATTR(alpha, Float, 0.01)
//       .DATATYPE(T, kFloatTypes)
//       .Infer(SameShape)
//       .Kernel<LeakyReluKernel>();
#pragma once

#include <initializer_list>
#include <memory>
#include <string_view>

#include "base/status.h"
#include "register/definition/arity.h"
#include "register/definition/infer.h"
#include "register/definition/kernel.h"

namespace openatc {

// OpDef explains each property. Built-ins are pure unless they say otherwise.
class OpDeclaration {
 public:
  using Rule = Status (*)(InferContext&);

  explicit OpDeclaration(std::string_view name);
  ~OpDeclaration();

  OpDeclaration& Doc(std::string_view text);
  OpDeclaration& Version(uint32_t version);
  OpDeclaration& Input(std::string_view name, Arity arity, std::string_view type);
  OpDeclaration& Output(std::string_view name, Arity arity, std::string_view type);
  OpDeclaration& Attr(std::string_view name, AttrKind kind, const Attribute& default_value);
  OpDeclaration& AttrWithoutDefault(std::string_view name, AttrKind kind, bool is_required);
  OpDeclaration& Symbol(std::string_view name, TypeSet types);
  // Applies clauses that a family of operators shares.
  OpDeclaration& With(void (*clauses)(OpDeclaration&));

  OpDeclaration& InferType(Rule rule);
  OpDeclaration& Infer(Rule rule);
  OpDeclaration& State(Result<std::shared_ptr<void>> (*make_state)(const Node&));

  OpDeclaration& Impure();
  OpDeclaration& AcceptsUnranked();
  OpDeclaration& SizesOutputs();
  OpDeclaration& View();
  OpDeclaration& ViaFloat();
  OpDeclaration& Elementwise();
  OpDeclaration& MovesData();
  OpDeclaration& Continuous();
  OpDeclaration& PicksFromInput();
  OpDeclaration& UnboundedWork();
  OpDeclaration& InPlace(std::initializer_list<int> inputs);
  OpDeclaration& RowInputs(SmallVector<int, 2> (*row_inputs)(const Node&));

  // A kernel with nothing to prepare is a function.
  OpDeclaration& Kernel(Status (*run)(RunContext&));
  template <typename K>
  OpDeclaration& Kernel() {
    return KernelFactory(
        []() -> std::unique_ptr<openatc::Kernel> { return std::make_unique<K>(); });
  }
  OpDeclaration& KernelFactory(std::unique_ptr<openatc::Kernel> (*make_kernel)());

 private:
  friend struct OpRegistration;
  std::unique_ptr<OpDef> def_;
};

struct OpRegistration {
  OpRegistration(OpDeclaration& declaration);
};

}  // namespace openatc

#define REG_OP(name) \
  [[maybe_unused]] const ::openatc::OpRegistration k##name##Op = ::openatc::OpDeclaration(#name)

#define INPUT(name, type) Input(#name, ::openatc::Arity::kRequired, type)
#define OPTIONAL_INPUT(name, type) Input(#name, ::openatc::Arity::kOptional, type)
#define DYNAMIC_INPUT(name, type) Input(#name, ::openatc::Arity::kDynamic, type)
#define OUTPUT(name, type) Output(#name, ::openatc::Arity::kRequired, type)
#define OPTIONAL_OUTPUT(name, type) Output(#name, ::openatc::Arity::kOptional, type)
#define DYNAMIC_OUTPUT(name, type) Output(#name, ::openatc::Arity::kDynamic, type)
// `kind` is an AttrKind without its k: ATTR(axis, Int, -1), ATTR(pads, ListInt, Dims{}).
#define ATTR(name, kind, ...) Attr(#name, ::openatc::AttrKind::k##kind, __VA_ARGS__)
#define REQUIRED_ATTR(name, kind) AttrWithoutDefault(#name, ::openatc::AttrKind::k##kind, true)
#define OPTIONAL_ATTR(name, kind) AttrWithoutDefault(#name, ::openatc::AttrKind::k##kind, false)
#define DATATYPE(symbol, ...) Symbol(#symbol, __VA_ARGS__)
