#include "register/definition/reg_op.h"

#include <utility>

#include "register/lookup/registry.h"

namespace openatc {
namespace {

class FunctionKernel final : public Kernel {
 public:
  explicit FunctionKernel(Status (*run)(RunContext&)) : run_(run) {}
  Status Run(RunContext& c) override { return run_(c); }
  bool Unprepare() override { return true; }

 private:
  Status (*run_)(RunContext&);
};

KernelDef& OnlyKernel(OpDef& def) {
  def.kernels.resize(1);
  return def.kernels[0];
}

}  // namespace

OpDeclaration::OpDeclaration(std::string_view name) : def_(std::make_unique<OpDef>()) {
  def_->name = name;
  def_->is_pure = true;
}

OpDeclaration::~OpDeclaration() = default;

OpDeclaration& OpDeclaration::Doc(std::string_view text) {
  def_->doc = text;
  return *this;
}

OpDeclaration& OpDeclaration::Version(uint32_t version) {
  def_->version = version;
  return *this;
}

OpDeclaration& OpDeclaration::Input(std::string_view name, Arity arity, std::string_view type) {
  def_->inputs.push_back({std::string(name), arity, std::string(type)});
  return *this;
}

OpDeclaration& OpDeclaration::Output(std::string_view name, Arity arity, std::string_view type) {
  def_->outputs.push_back({std::string(name), arity, std::string(type)});
  return *this;
}

OpDeclaration& OpDeclaration::Attr(std::string_view name, AttrKind kind,
                                   const Attribute& default_value) {
  const Result<Attribute> value = ConvertAttribute(default_value, kind);
  CHECK_THAT(value.ok());
  def_->attrs.push_back({std::string(name), kind, false, *value});
  return *this;
}

OpDeclaration& OpDeclaration::AttrWithoutDefault(std::string_view name, AttrKind kind,
                                                 bool is_required) {
  def_->attrs.push_back({std::string(name), kind, is_required, std::nullopt});
  return *this;
}

OpDeclaration& OpDeclaration::Symbol(std::string_view name, TypeSet types) {
  def_->symbols.emplace_back(name, types);
  return *this;
}

OpDeclaration& OpDeclaration::With(void (*clauses)(OpDeclaration&)) {
  clauses(*this);
  return *this;
}

OpDeclaration& OpDeclaration::InferType(Rule rule) {
  def_->infer_type = rule;
  return *this;
}

OpDeclaration& OpDeclaration::Infer(Rule rule) {
  def_->infer_shape = rule;
  return *this;
}

OpDeclaration& OpDeclaration::State(Result<std::shared_ptr<void>> (*make_state)(const Node&)) {
  OnlyKernel(*def_).make_state = [make_state](const Node& node, DeviceStream*) {
    return make_state(node);
  };
  return *this;
}

OpDeclaration& OpDeclaration::Impure() {
  def_->is_pure = false;
  return *this;
}

OpDeclaration& OpDeclaration::AcceptsUnranked() {
  def_->accepts_unranked = true;
  return *this;
}

OpDeclaration& OpDeclaration::SizesOutputs() {
  def_->sizes_outputs = true;
  return *this;
}

OpDeclaration& OpDeclaration::View() {
  def_->is_view = true;
  return *this;
}

OpDeclaration& OpDeclaration::ViaFloat() {
  def_->via_float = true;
  return *this;
}

OpDeclaration& OpDeclaration::Elementwise() {
  def_->is_elementwise = true;
  return *this;
}

OpDeclaration& OpDeclaration::MovesData() {
  def_->moves_data = true;
  return *this;
}

OpDeclaration& OpDeclaration::Continuous() {
  def_->is_continuous = true;
  return *this;
}

OpDeclaration& OpDeclaration::PicksFromInput() {
  def_->picks_from_input = true;
  return *this;
}

OpDeclaration& OpDeclaration::UnboundedWork() {
  def_->has_unbounded_work = true;
  return *this;
}

OpDeclaration& OpDeclaration::InPlace(std::initializer_list<int> inputs) {
  def_->in_place_inputs = inputs;
  return *this;
}

OpDeclaration& OpDeclaration::RowInputs(SmallVector<int, 2> (*row_inputs)(const Node&)) {
  def_->row_inputs = row_inputs;
  return *this;
}

OpDeclaration& OpDeclaration::Kernel(Status (*run)(RunContext&)) {
  OnlyKernel(*def_).make_kernel = [run] { return std::make_unique<FunctionKernel>(run); };
  return *this;
}

OpDeclaration& OpDeclaration::KernelFactory(std::unique_ptr<openatc::Kernel> (*make_kernel)()) {
  OnlyKernel(*def_).make_kernel = make_kernel;
  return *this;
}

OpRegistration::OpRegistration(OpDeclaration& declaration) {
  RegisterBuiltIn(std::move(*declaration.def_));
}

}  // namespace openatc
