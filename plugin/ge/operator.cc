#include "graph/operator.h"

#include <limits>

#include "plugin/ge/convert.h"
#include "plugin/ge/handles.h"
#include "plugin/ge/port_types.h"

namespace ge {
namespace {

using openatc::Arity;
using openatc::GeOperator;
using openatc::PortSide;

constexpr PortSide kIn = PortSide::kInput;
constexpr PortSide kOut = PortSide::kOutput;

// Ports are found as an int, and -1 is out of range as an index.
graphStatus Update(GeOperator& op, PortSide side, size_t index, const TensorDesc& desc) {
  if (index >= op.ports(side).size()) return GRAPH_FAILED;
  op.ports(side)[index].desc = desc;
  return GRAPH_SUCCESS;
}

int32_t CountInstances(const GeOperator& op, PortSide side, NameRef port) {
  return static_cast<int32_t>(llvm::count_if(op.ports(side), [&](const openatc::GePort& instance) {
    const auto& declaration = op.declared(side)[instance.declaration];
    return declaration.arity == Arity::kDynamic && declaration.name == port.c_str();
  }));
}

void Declare(GeOperator& op, PortSide side, NameRef name, Arity arity, NameRef types) {
  auto& declared = side == kIn ? op.prototype.inputs : op.prototype.outputs;
  if (arity != Arity::kDynamic) {
    op.ports(side).push_back({name.c_str(), static_cast<int>(declared.size())});
  }
  declared.push_back({name.c_str(), arity});
  openatc::ReadPortTypes(types.c_str(), declared.back(), op.prototype);
}

void CreateInstances(GeOperator& op, PortSide side, NameRef port, uint32_t count, size_t position) {
  if (op.CreateInstances(side, port.c_str(), count, position)) return;
  op.NoteMistake(fmt::format("cannot create {} instances of a port \"{}\"", count, port.c_str()));
}

size_t EndOrFront(bool push_back) { return push_back ? std::numeric_limits<size_t>::max() : 0; }

// Out of range where there is no such output, after noting that on `target`.
uint32_t OutputNamed(const Operator& source, NameRef output, GeOperator& target) {
  const GeOperator& op = *HandleAccess::Of(source);
  const int index = op.FindPort(kOut, output.c_str());
  if (index < 0) {
    target.NoteMistake(fmt::format("it reads the output \"{}\" of a {}, which has no such port",
                                   output.c_str(), op.type));
  }
  return index;
}

openatc::AttrDef AttrOfType(NameRef name, NameRef type_name, bool is_required) {
  const auto type = openatc::AttrTypeNamed(type_name.c_str()).value_or(openatc::AttrType::kInt);
  return {name.c_str(), KindOf(type), is_required, std::nullopt, type};
}

}  // namespace

Operator::Operator() : impl_(std::make_shared<GeOperator>()) {}

Operator::Operator(NameRef type) : Operator("", type) {}

Operator::Operator(NameRef name, NameRef type) : Operator() {
  impl_->name = name.c_str();
  impl_->type = impl_->prototype.name = type.c_str();
  impl_->prototype.set = openatc::OpSet::kCustom;
}

bool Operator::IsEmpty() const { return impl_->type.empty(); }

graphStatus Operator::GetName(AscendString& name) const {
  name = AscendString(impl_->name);
  return GRAPH_SUCCESS;
}

graphStatus Operator::GetOpType(AscendString& type) const {
  type = AscendString(impl_->type);
  return GRAPH_SUCCESS;
}

Operator& Operator::SetInput(uint32_t index, const Operator& source, uint32_t output) {
  if (index >= impl_->inputs.size()) {
    impl_->NoteMistake(fmt::format("input {} was set, but it has {}", index, GetInputsSize()));
  } else if (output >= source.GetOutputsSize()) {
    impl_->NoteMistake(fmt::format("it reads output {} of a {}, which has {}", output,
                                   source.impl_->type, source.GetOutputsSize()));
  } else {
    openatc::Connect({source.impl_, static_cast<int>(output)}, impl_, index);
  }
  return *this;
}

Operator& Operator::SetInput(NameRef port, const Operator& source, uint32_t output) {
  const int index = impl_->FindPort(kIn, port.c_str());
  if (index >= 0) return SetInput(static_cast<uint32_t>(index), source, output);
  impl_->NoteMistake(
      fmt::format("the input \"{}\" was set, but it has no such port", port.c_str()));
  return *this;
}

Operator& Operator::SetInput(NameRef port, const Operator& source, NameRef output) {
  return SetInput(port, source, OutputNamed(source, output, *impl_));
}

Operator& Operator::SetInput(NameRef port, uint32_t instance, const Operator& source,
                             uint32_t output) {
  const int index = impl_->FindInstance(kIn, port.c_str(), instance);
  if (index >= 0) return SetInput(static_cast<uint32_t>(index), source, output);
  impl_->NoteMistake(fmt::format("instance {} of the input \"{}\" was set, but never created",
                                 instance, port.c_str()));
  return *this;
}

Operator& Operator::SetInput(NameRef port, uint32_t instance, const Operator& source,
                             NameRef output) {
  return SetInput(port, instance, source, OutputNamed(source, output, *impl_));
}

Operator& Operator::AddControlInput(const Operator& source) {
  impl_->control_inputs.push_back(source.impl_);
  source.impl_->consumers.push_back(impl_);
  return *this;
}

size_t Operator::GetInputsSize() const { return impl_->inputs.size(); }
size_t Operator::GetOutputsSize() const { return impl_->outputs.size(); }

int32_t Operator::GetDynamicInputNum(NameRef port) const {
  return CountInstances(*impl_, kIn, port);
}

int32_t Operator::GetDynamicOutputNum(NameRef port) const {
  return CountInstances(*impl_, kOut, port);
}

TensorDesc Operator::GetInputDesc(uint32_t index) const { return impl_->Describe(kIn, index); }
TensorDesc Operator::GetOutputDesc(uint32_t index) const { return impl_->Describe(kOut, index); }

TensorDesc Operator::GetInputDesc(NameRef port) const {
  return impl_->Describe(kIn, impl_->FindPort(kIn, port.c_str()));
}

TensorDesc Operator::GetOutputDesc(NameRef port) const {
  return impl_->Describe(kOut, impl_->FindPort(kOut, port.c_str()));
}

TensorDesc Operator::GetDynamicInputDesc(NameRef port, uint32_t instance) const {
  return impl_->Describe(kIn, impl_->FindInstance(kIn, port.c_str(), instance));
}

TensorDesc Operator::GetDynamicOutputDesc(NameRef port, uint32_t instance) const {
  return impl_->Describe(kOut, impl_->FindInstance(kOut, port.c_str(), instance));
}

graphStatus Operator::TryGetInputDesc(NameRef port, TensorDesc& desc) const {
  const int index = impl_->FindPort(kIn, port.c_str());
  if (index < 0) return GRAPH_FAILED;
  const openatc::GePort& input = impl_->inputs[index];
  const bool is_optional = impl_->prototype.inputs[input.declaration].arity == Arity::kOptional;
  if (is_optional && !input.desc && !input.source.op) return GRAPH_FAILED;
  desc = impl_->Describe(kIn, index);
  return GRAPH_SUCCESS;
}

graphStatus Operator::UpdateInputDesc(uint32_t index, const TensorDesc& desc) {
  return Update(*impl_, kIn, index, desc);
}

graphStatus Operator::UpdateOutputDesc(uint32_t index, const TensorDesc& desc) {
  return Update(*impl_, kOut, index, desc);
}

graphStatus Operator::UpdateInputDesc(NameRef port, const TensorDesc& desc) {
  return Update(*impl_, kIn, impl_->FindPort(kIn, port.c_str()), desc);
}

graphStatus Operator::UpdateOutputDesc(NameRef port, const TensorDesc& desc) {
  return Update(*impl_, kOut, impl_->FindPort(kOut, port.c_str()), desc);
}

graphStatus Operator::UpdateDynamicInputDesc(NameRef port, uint32_t instance,
                                             const TensorDesc& desc) {
  return Update(*impl_, kIn, impl_->FindInstance(kIn, port.c_str(), instance), desc);
}

graphStatus Operator::UpdateDynamicOutputDesc(NameRef port, uint32_t instance,
                                              const TensorDesc& desc) {
  return Update(*impl_, kOut, impl_->FindInstance(kOut, port.c_str(), instance), desc);
}

graphStatus Operator::GetInputConstData(NameRef port, Tensor& data) const {
  const int index = impl_->FindPort(kIn, port.c_str());
  return impl_->InputConstant(index, data) ? GRAPH_SUCCESS : GRAPH_FAILED;
}

Operator& Operator::SetAttr(NameRef name, const AttrValue& value) {
  impl_->attrs.insert_or_assign(name.c_str(), value);
  return *this;
}

graphStatus Operator::GetAttr(NameRef name, AttrValue& value) const {
  if (impl_->asked_attrs) impl_->asked_attrs->insert(name.c_str());
  const AttrValue* found = impl_->FindAttr(name.c_str());
  if (found == nullptr) return GRAPH_FAILED;
  value = *found;
  return GRAPH_SUCCESS;
}

graphStatus Operator::GetAllAttrNamesAndTypes(std::map<AscendString, AscendString>& types) const {
  const auto add = [&types](const std::string& name, openatc::AttrType type) {
    types.emplace(AscendString(name), AscendString(std::string(NameOf(type))));
  };
  for (const auto& [name, value] : impl_->attrs) add(name, HandleAccess::TypeOf(value));
  for (const auto& attr : impl_->prototype.attrs) {
    if (attr.default_value) add(attr.name, attr.type());
  }
  return GRAPH_SUCCESS;
}

SubgraphBuilder Operator::GetSubgraphBuilder(NameRef name) const {
  return GetDynamicSubgraphBuilder(name, 0);
}

SubgraphBuilder Operator::GetDynamicSubgraphBuilder(NameRef name, uint32_t instance) const {
  const auto builders = impl_->subgraphs.find(name.c_str());
  if (builders == impl_->subgraphs.end() || instance >= builders->second.size()) return nullptr;
  return builders->second[instance];
}

Graph Operator::GetSubgraph(NameRef name) const { return GetDynamicSubgraph(name, 0); }

Graph Operator::GetDynamicSubgraph(NameRef name, uint32_t instance) const {
  const SubgraphBuilder builder = GetDynamicSubgraphBuilder(name, instance);
  return builder ? builder() : Graph();
}

void Operator::DeclareInput(NameRef port, PortKind kind, NameRef types) {
  static_assert(static_cast<Arity>(PortKind::kOptional) == Arity::kOptional &&
                static_cast<Arity>(PortKind::kDynamic) == Arity::kDynamic);
  Declare(*impl_, kIn, port, static_cast<Arity>(kind), types);
}

void Operator::DeclareOutput(NameRef port, PortKind kind, NameRef types) {
  Declare(*impl_, kOut, port, static_cast<Arity>(kind), types);
}

void Operator::DeclareAttr(NameRef name, NameRef type, const AttrValue& default_value) {
  auto& attr = impl_->prototype.attrs.emplace_back(AttrOfType(name, type, /*is_required=*/false));
  openatc::Result<openatc::Attribute> value = openatc::FromGe(default_value);
  if (value.ok()) value = ConvertAttribute(*value, attr.kind);
  if (value.ok()) attr.default_value = *value;
}

void Operator::DeclareRequiredAttr(NameRef name, NameRef type) {
  impl_->prototype.attrs.push_back(AttrOfType(name, type, /*is_required=*/true));
}

void Operator::DeclareSubgraph(NameRef name, PortKind kind) {
  impl_->prototype.graphs.push_back({name.c_str(), static_cast<Arity>(kind), ""});
  SubgraphCountRegister(name, kind == PortKind::kDynamic ? 0 : 1);
}

void Operator::DeclareTypeSymbol(NameRef symbol, const std::vector<DataType>& types) {
  openatc::DeclareSymbol(symbol.c_str(), types, impl_->prototype);
}

void Operator::DeclarePromotedSymbol(NameRef symbol, const std::vector<AscendString>& sources) {
  std::vector<std::string>& names = impl_->prototype.promotions[symbol.c_str()];
  for (const AscendString& source : sources) names.push_back(source.ToString());
}

void Operator::DynamicInputRegister(NameRef port, uint32_t count, bool push_back) {
  CreateInstances(*impl_, kIn, port, count, EndOrFront(push_back));
}

void Operator::DynamicInputRegisterByIndex(NameRef port, uint32_t count, size_t index) {
  CreateInstances(*impl_, kIn, port, count, index);
}

void Operator::DynamicOutputRegister(NameRef port, uint32_t count, bool push_back) {
  CreateInstances(*impl_, kOut, port, count, EndOrFront(push_back));
}

void Operator::SubgraphCountRegister(NameRef name, uint32_t count) {
  impl_->subgraphs[name.c_str()].resize(count);
}

void Operator::SetSubgraphBuilder(NameRef name, uint32_t instance, const SubgraphBuilder& builder) {
  std::vector<SubgraphBuilder>& builders = impl_->subgraphs[name.c_str()];
  if (instance < builders.size()) {
    builders[instance] = builder;
  } else {
    impl_->NoteMistake(fmt::format("instance {} of the subgraph \"{}\" was set, but never created",
                                   instance, name.c_str()));
  }
}

}  // namespace ge
