// REG_OP, which declares an operator's ports and attributes, and the macros for its infer and
// verify functions.
//
//   namespace ge {
//   REG_OP(Scale)
//       .INPUT(x, TensorType({DT_FLOAT}))
//       .OUTPUT(y, TensorType({DT_FLOAT}))
//       .ATTR(alpha, Float, 1.0)
//       .OP_END_FACTORY_REG(Scale)
//   }
//
// defines the class ge::op::Scale, with members such as set_input_x and get_attr_alpha.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/operator.h"
#include "graph/operator_factory.h"
#include "graph/tensor.h"
#include "graph/tensor_type.h"
#include "graph/types.h"

namespace ge {

// The base of the classes that REG_OP defines.
class DeclaredOperator : public Operator {
 public:
  // Selects the constructor that gives an existing operator the members of its type.
  struct Adopt {};

 protected:
  DeclaredOperator(NameRef name, NameRef type) : Operator(name, type) {}
  explicit DeclaredOperator(const Operator& op) : Operator(op) {}

  // Takes up the dot that each clause is written after.
  struct Dot {
    void Clause() const {}
  };

  void DeclareSymbol(NameRef symbol, const TensorType& types) {
    DeclareTypeSymbol(symbol, types.types());
  }
  void DeclareSymbol(NameRef symbol, const Promote& sources) {
    DeclarePromotedSymbol(symbol, sources.symbols());
  }
};

// File-local, since two libraries may each define an operator of one name.
template <typename Op>
static Operator CreateDeclaredOperator(const AscendString& name) {
  return Op(name);
}

}  // namespace ge

// Each clause ends the member function that the clause before it began, adds its own members,
// and begins another function, which the first one calls.
#define OPENATC_END_CLAUSE(next, ...) \
  Clause();                           \
  __VA_ARGS__;                        \
  next();                             \
  }                                   \
                                      \
 public:
#define OPENATC_BEGIN_CLAUSE(next) \
 private:                          \
  void next() {                    \
    Dot()

#define REG_OP(type)                                                                          \
  namespace op {                                                                              \
  class type : public ::ge::DeclaredOperator {                                                \
    using Self = type;                                                                        \
                                                                                              \
   public:                                                                                    \
    type() : ::ge::DeclaredOperator("", #type) { DeclareAll(); }                              \
    explicit type(::ge::NameRef name) : ::ge::DeclaredOperator(name, #type) { DeclareAll(); } \
    type(Adopt, const ::ge::Operator& existing) : ::ge::DeclaredOperator(existing) {}         \
    OPENATC_BEGIN_CLAUSE(DeclareAll)

#define OPENATC_END_CLASS \
  Clause();               \
  }                       \
  }

#define OP_END_FACTORY_REG(type)                                                               \
  OPENATC_END_CLASS;                                                                           \
  OPENATC_REGISTRAR(::ge::OperatorCreatorRegister)(#type, ::ge::CreateDeclaredOperator<type>); \
  }

// The library registers the built-in operators, so their headers only define the classes.
#ifndef OP_END_BUILT_IN
#define OP_END_BUILT_IN(type) \
  OPENATC_END_CLASS;          \
  }
#endif

#define OPENATC_SINGLE_INPUT(x, kind, types)                                          \
  OPENATC_END_CLAUSE(DeclareAfterInput_##x, DeclareInput(#x, PortKind::kind, types))  \
  static std::string name_in_##x() { return #x; }                                     \
  Self& set_input_##x(const ::ge::Operator& source, uint32_t output = 0) {            \
    SetInput(#x, source, output);                                                     \
    return *this;                                                                     \
  }                                                                                   \
  Self& set_input_##x(const ::ge::Operator& source, ::ge::NameRef output) {           \
    SetInput(#x, source, output);                                                     \
    return *this;                                                                     \
  }                                                                                   \
  Self& set_input_##x##_by_name(const ::ge::Operator& source, ::ge::NameRef output) { \
    return set_input_##x(source, output);                                             \
  }                                                                                   \
  ::ge::TensorDesc get_input_desc_##x() const { return GetInputDesc(#x); }            \
  ::ge::graphStatus update_input_desc_##x(const ::ge::TensorDesc& desc) {             \
    return UpdateInputDesc(#x, desc);                                                 \
  }                                                                                   \
  OPENATC_BEGIN_CLAUSE(DeclareAfterInput_##x)

#define INPUT(x, ...) OPENATC_SINGLE_INPUT(x, kRequired, #__VA_ARGS__)
#define OPTIONAL_INPUT(x, ...) OPENATC_SINGLE_INPUT(x, kOptional, #__VA_ARGS__)

#define OUTPUT(y, ...)                                                                             \
  OPENATC_END_CLAUSE(DeclareAfterOutput_##y, DeclareOutput(#y, PortKind::kRequired, #__VA_ARGS__)) \
  static std::string name_out_##y() { return #y; }                                                 \
  ::ge::TensorDesc get_output_desc_##y() const { return GetOutputDesc(#y); }                       \
  ::ge::graphStatus update_output_desc_##y(const ::ge::TensorDesc& desc) {                         \
    return UpdateOutputDesc(#y, desc);                                                             \
  }                                                                                                \
  OPENATC_BEGIN_CLAUSE(DeclareAfterOutput_##y)

#define DYNAMIC_INPUT(x, ...)                                                                   \
  OPENATC_END_CLAUSE(DeclareAfterInput_##x, DeclareInput(#x, PortKind::kDynamic, #__VA_ARGS__)) \
  Self& create_dynamic_input_##x(uint32_t count, bool push_back = true) {                       \
    DynamicInputRegister(#x, count, push_back);                                                 \
    return *this;                                                                               \
  }                                                                                             \
  Self& create_dynamic_input_byindex_##x(uint32_t count, size_t index) {                        \
    DynamicInputRegisterByIndex(#x, count, index);                                              \
    return *this;                                                                               \
  }                                                                                             \
  Self& set_dynamic_input_##x(uint32_t instance, const ::ge::Operator& source,                  \
                              uint32_t output = 0) {                                            \
    SetInput(#x, instance, source, output);                                                     \
    return *this;                                                                               \
  }                                                                                             \
  Self& set_dynamic_input_##x(uint32_t instance, const ::ge::Operator& source,                  \
                              ::ge::NameRef output) {                                           \
    SetInput(#x, instance, source, output);                                                     \
    return *this;                                                                               \
  }                                                                                             \
  ::ge::TensorDesc get_dynamic_input_desc_##x(uint32_t instance) const {                        \
    return GetDynamicInputDesc(#x, instance);                                                   \
  }                                                                                             \
  ::ge::graphStatus update_dynamic_input_desc_##x(uint32_t instance,                            \
                                                  const ::ge::TensorDesc& desc) {               \
    return UpdateDynamicInputDesc(#x, instance, desc);                                          \
  }                                                                                             \
  OPENATC_BEGIN_CLAUSE(DeclareAfterInput_##x)

#define DYNAMIC_OUTPUT(y, ...)                                                                    \
  OPENATC_END_CLAUSE(DeclareAfterOutput_##y, DeclareOutput(#y, PortKind::kDynamic, #__VA_ARGS__)) \
  Self& create_dynamic_output_##y(uint32_t count, bool push_back = true) {                        \
    DynamicOutputRegister(#y, count, push_back);                                                  \
    return *this;                                                                                 \
  }                                                                                               \
  ::ge::TensorDesc get_dynamic_output_desc_##y(uint32_t instance) const {                         \
    return GetDynamicOutputDesc(#y, instance);                                                    \
  }                                                                                               \
  ::ge::graphStatus update_dynamic_output_desc_##y(uint32_t instance,                             \
                                                   const ::ge::TensorDesc& desc) {                \
    return UpdateDynamicOutputDesc(#y, instance, desc);                                           \
  }                                                                                               \
  OPENATC_BEGIN_CLAUSE(DeclareAfterOutput_##y)

// Setting a String from a literal must not be ambiguous, so the AscendString form is a template.
#define OPENATC_ATTR_MEMBERS(a, Value)                                                        \
  static std::string name_attr_##a() { return #a; }                                           \
  Value get_attr_##a() const {                                                                \
    Value stored = Value();                                                                   \
    GetAttr(#a, stored);                                                                      \
    return stored;                                                                            \
  }                                                                                           \
  template <typename Target>                                                                  \
  ::ge::graphStatus get_attr_##a(Target& target) const {                                      \
    return GetAttr(#a, target);                                                               \
  }                                                                                           \
  Self& set_attr_##a(const Value& given) {                                                    \
    SetAttr(#a, given);                                                                       \
    return *this;                                                                             \
  }                                                                                           \
  template <typename Text,                                                                    \
            typename =                                                                        \
                typename std::enable_if<std::is_same<Text, ::ge::AscendString>::value>::type> \
  Self& set_attr_##a(const Text& given) {                                                     \
    SetAttr(#a, given);                                                                       \
    return *this;                                                                             \
  }                                                                                           \
  OPENATC_BEGIN_CLAUSE(DeclareAfterAttr_##a)

#define ATTR(a, Type, ...)                                                                \
  OPENATC_END_CLAUSE(DeclareAfterAttr_##a, DeclareAttr(#a, #Type, Op##Type(__VA_ARGS__))) \
  OPENATC_ATTR_MEMBERS(a, Op##Type)

#define REQUIRED_ATTR(a, Type)                                             \
  OPENATC_END_CLAUSE(DeclareAfterAttr_##a, DeclareRequiredAttr(#a, #Type)) \
  OPENATC_ATTR_MEMBERS(a, Op##Type)

#define GRAPH(g)                                                                            \
  OPENATC_END_CLAUSE(DeclareAfterGraph_##g, DeclareSubgraph(#g, PortKind::kRequired))       \
  static std::string name_graph_##g() { return #g; }                                        \
  Self& set_subgraph_builder_##g(const ::ge::SubgraphBuilder& builder) {                    \
    SetSubgraphBuilder(#g, 0, builder);                                                     \
    return *this;                                                                           \
  }                                                                                         \
  ::ge::SubgraphBuilder get_subgraph_builder_##g() const { return GetSubgraphBuilder(#g); } \
  ::ge::Graph get_subgraph_##g() const { return GetSubgraph(#g); }                          \
  OPENATC_BEGIN_CLAUSE(DeclareAfterGraph_##g)

#define DYNAMIC_GRAPH(g)                                                             \
  OPENATC_END_CLAUSE(DeclareAfterGraph_##g, DeclareSubgraph(#g, PortKind::kDynamic)) \
  static std::string name_graph_##g() { return #g; }                                 \
  Self& create_dynamic_subgraph_##g(uint32_t count) {                                \
    SubgraphCountRegister(#g, count);                                                \
    return *this;                                                                    \
  }                                                                                  \
  Self& set_dynamic_subgraph_builder_##g(uint32_t instance,                          \
                                         const ::ge::SubgraphBuilder& builder) {     \
    SetSubgraphBuilder(#g, instance, builder);                                       \
    return *this;                                                                    \
  }                                                                                  \
  ::ge::SubgraphBuilder get_dynamic_subgraph_builder_##g(uint32_t instance) const {  \
    return GetDynamicSubgraphBuilder(#g, instance);                                  \
  }                                                                                  \
  ::ge::Graph get_dynamic_subgraph_##g(uint32_t instance) const {                    \
    return GetDynamicSubgraph(#g, instance);                                         \
  }                                                                                  \
  OPENATC_BEGIN_CLAUSE(DeclareAfterGraph_##g)

#define DATATYPE(symbol, ...)                                                          \
  OPENATC_END_CLAUSE(DeclareAfterSymbol_##symbol, DeclareSymbol(#symbol, __VA_ARGS__)) \
  OPENATC_BEGIN_CLAUSE(DeclareAfterSymbol_##symbol)

#define IMPLEMT_COMMON_INFERFUNC(function) \
  static ::ge::graphStatus function(::ge::Operator& op __attribute__((unused)))
#define IMPLEMT_INFERFUNC(type, function) \
  static ::ge::graphStatus function(op::type& op __attribute__((unused)))
#define IMPLEMT_INFERFORMAT_FUNC(type, function) IMPLEMT_INFERFUNC(type, function)
#define IMPLEMT_VERIFIER(type, function) \
  static ::ge::graphStatus function(op::type op __attribute__((unused)))

#define OPENATC_TYPED_FUNC_REG(registrar, type, ...)                                     \
  OPENATC_REGISTRAR(registrar)(#type, [](::ge::Operator& untyped) -> ::ge::graphStatus { \
    op::type typed(::ge::DeclaredOperator::Adopt(), untyped);                            \
    return (__VA_ARGS__)(typed);                                                         \
  })

#define COMMON_INFER_FUNC_REG(type, ...) \
  OPENATC_REGISTRAR(::ge::InferShapeFuncRegister)(#type, __VA_ARGS__)
#define INFER_FUNC_REG(type, ...) \
  OPENATC_TYPED_FUNC_REG(::ge::InferShapeFuncRegister, type, __VA_ARGS__)
#define VERIFY_FUNC_REG(type, ...) \
  OPENATC_TYPED_FUNC_REG(::ge::VerifyFuncRegister, type, __VA_ARGS__)
#define INFER_FORMAT_FUNC_REG(type, ...) \
  OPENATC_TYPED_FUNC_REG(::ge::InferFormatFuncRegister, type, __VA_ARGS__)

#define ELMTWISE_INFER_SHAPEANDTYPE(input, output) ::ge::InferSameAsInput(input, output)
#define BROADCAST_INFER(first, second, output) ::ge::InferBroadcastShape(first, second, output)
