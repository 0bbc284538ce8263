#include "plugin/python/forms.h"

#include <list>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "base/fork_safe_mutex.h"
#include "base/quote.h"
#include "plugin/ge/custom_op_def.h"
#include "plugin/packages.h"
#include "plugin/python/calls.h"

namespace openatc {
namespace {

// The definitions that are made here, each once. They are never freed.
struct Forms {
  std::map<const OpDef*, OpDef> of_registered;
  std::list<std::pair<GePieces, OpDef>> of_bare_kernels;
  std::map<std::string, OpDef, std::less<>> of_missing;
  std::set<const OpDef*> all;
};

Forms& TheForms() {
  static auto* const forms = new Forms;
  return *forms;
}

// Adds `outputs` to what the context has already.
Status Adopt(ArrayRef<DeclaredOutput> outputs, std::string_view source, InferContext& c) {
  for (int i = 0; i < c.num_outputs(); ++i) {
    Type& known = c.output(i);
    ASSIGN_OR_RETURN(Shape shape, EvaluateShape(outputs[i].shape, InputTypesOf(c)));
    const DType dtype = outputs[i].dtype == DType::kUndefined ? known.dtype : outputs[i].dtype;
    if (ProvablyDiffer(known.shape, shape) ||
        (known.dtype != DType::kUndefined && known.dtype != dtype)) {
      return Invalid("output {} is {} by {}, and {} by the operator's other rule", i,
                     Type::OfTensor(dtype, shape), source, known)
          .Fix("make the forms of the operator agree, and compile the model again");
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      shape.Set(axis, Merge(shape[axis], known.shape[axis]));
    }
    known.dtype = dtype;
    if (shape.has_rank()) RETURN_IF_ERROR(c.SetShape(i, std::move(shape)));
  }
  return OkStatus();
}

// From the node's declaration and, for what that leaves open, from Python.
Status InferOutputs(const PythonOperator* python, InferContext& c) {
  const SmallVector<const Type*> inputs = InputTypesOf(c);
  bool has_static_inputs = true;
  for (const Type* input : inputs) {
    if (input == nullptr) continue;
    has_static_inputs &= input->shape.is_static();
    if (input->is_tensor()) continue;
    return Unsupported("{} takes tensors, and is given {}", c.node().op(), *input)
        .Fix("convert the value outside the node");
  }
  const bool is_declared = DeclaresOutputs(c.attrs());
  if (is_declared) {
    ASSIGN_OR_RETURN(const auto declared, ReadDeclaredOutputs(c.node()));
    RETURN_IF_ERROR(Adopt(declared, "the model", c));
  }
  const bool is_open = llvm::any_of(c.outputs(), [](const Type& type) {
    return type.dtype == DType::kUndefined || !type.shape.is_static();
  });
  if (python == nullptr || !is_open || (is_declared && !has_static_inputs)) return OkStatus();
  ASSIGN_OR_RETURN(const auto asked, AskPythonRules(*python, inputs, c.attrs(), c.num_outputs()));
  RETURN_IF_ERROR(Adopt(asked, "the Python rule", c));
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (c.output(i).dtype == DType::kUndefined) c.output(i).dtype = c.dtype(0);
  }
  return OkStatus();
}

void AddDeclaredRule(OpDef& def) {
  def.infer_shape = [own = def.infer_shape,
                     takes_unranked = def.accepts_unranked](InferContext& c) {
    const auto has_rank = [](const Type* type) { return !type || type->shape.has_rank(); };
    if (own && (takes_unranked || llvm::all_of(InputTypesOf(c), has_rank))) RETURN_IF_ERROR(own(c));
    // A C++ form with a rule of its own does not wait for Python.
    const bool has_own_rule = llvm::all_of(c.outputs(), [](const Type& type) {
      return type.dtype != DType::kUndefined && type.shape.has_rank();
    });
    return InferOutputs(has_own_rule ? nullptr : FindPythonOperator(c.node().op()), c);
  };
  def.accepts_unranked = true;
}

GePrototype OpenPrototype() {
  return {.inputs = {{"x", Arity::kDynamic}}, .outputs = {{"y", Arity::kDynamic}}};
}

// A kernel that no library declares.
const OpDef* BareKernelForm(std::string_view name) {
  const GePieces pieces = FindGePieces(name);
  if (pieces.custom_op == nullptr || pieces.creator != nullptr) return nullptr;
  OpDef def = MakeCustomOpDef(std::string(name), OpenPrototype(), pieces);
  Forms& forms = TheForms();
  const std::lock_guard lock(ForkSafeMutex<Forms>());
  for (const auto& [made_from, made] : forms.of_bare_kernels) {
    if (made_from == pieces) return &made;
  }
  def.infer_type = nullptr;
  def.infer_shape = nullptr;
  AddDeclaredRule(def);
  return *forms.all.insert(&forms.of_bare_kernels.emplace_back(pieces, def).second).first;
}

Status Unregistered(std::string_view name) {
  return Error(Code::kNotFound, "no layer or operator named {} is registered\n{}", Quote(name),
               DescribePackageSearch())
      .Fix(
          "call hbDNNRegisterLayerCreator before the model is loaded, or put a package with the "
          "C++ form on ASCEND_CUSTOM_OPP_PATH. For the Python form, define or import its class "
          "(openatc.load_operators), or give atc its file in --op_register_files");
}

class PythonKernel final : public Kernel {
 public:
  Status Run(RunContext& c) override {
    SmallVector<const Tensor*> inputs;
    for (int i = 0; i < c.num_inputs(); ++i) {
      inputs.push_back(c.has_input(i) ? &c.input(i) : nullptr);
    }
    SmallVector<Type, 1> types;
    for (int i = 0; i < c.num_outputs(); ++i) types.push_back(c.output_type(i));
    ASSIGN_OR_RETURN(const auto results, c.state<PythonInstance>().Compute(inputs, types));
    for (int i = 0; i < c.num_outputs(); ++i) {
      // Borrowed, so that it is copied to aligned memory.
      const Tensor& result = results[i];
      RETURN_IF_ERROR(c.SetOutput(i, Tensor::View(result.dtype(), result.dims(), result.raw())));
    }
    return OkStatus();
  }
};

const OpDef& MissingForm(std::string_view name) {
  Forms& forms = TheForms();
  const std::lock_guard lock(ForkSafeMutex<Forms>());
  const auto [entry, is_new] = forms.of_missing.try_emplace(std::string(name));
  OpDef& def = entry->second;
  if (!is_new) return def;
  def = DeclareGeOp(entry->first, OpenPrototype());
  def.sizes_outputs = true;
  AddDeclaredRule(def);
  def.make_state = [](const Node& node) -> Result<std::shared_ptr<void>> {
    return Unregistered(node.op());
  };
  def.make_kernel = [] { return std::make_unique<PythonKernel>(); };  // never runs, without a state
  forms.all.insert(&def);
  return def;
}

}  // namespace

const OpDef* CppFormOf(std::string_view name, const OpDef* registered) {
  if (registered == nullptr) return BareKernelForm(name);
  Forms& forms = TheForms();
  const std::lock_guard lock(ForkSafeMutex<Forms>());
  const auto [entry, is_new] = forms.of_registered.try_emplace(registered, *registered);
  if (is_new) {
    AddDeclaredRule(entry->second);
    forms.all.insert(&entry->second);
  }
  return &entry->second;
}

const OpDef* ChooseForm(std::string_view name, const OpDef* registered) {
  const PythonOperator* python = FindPythonOperator(name);
  if (python == nullptr) return registered;
  const OpDef* cpp = PreferPythonForms::IsActive() ? nullptr : CppFormOf(name, registered);
  return cpp != nullptr ? cpp : &python->def;
}

const OpDef& ChooseFormForDeclaredNode(std::string_view name, const OpDef* registered) {
  const OpDef* def =
      FindPythonOperator(name) ? ChooseForm(name, registered) : CppFormOf(name, registered);
  return def != nullptr ? *def : MissingForm(name);
}

void CompletePythonDef(PythonOperator& op) {
  OpDef& def = op.def;
  def.set = OpSet::kCustom;
  def.library = op.file;
  def.accepts_unranked = true;
  def.sizes_outputs = true;
  def.infer_shape = [&op](InferContext& c) { return InferOutputs(&op, c); };
  def.make_state = [&op](const Node& node) -> Result<std::shared_ptr<void>> {
    ASSIGN_OR_RETURN(auto instance, PythonInstance::Create(op, node.attrs));
    return std::shared_ptr<void>(std::move(instance));
  };
  def.make_kernel = [] { return std::make_unique<PythonKernel>(); };
  const std::lock_guard lock(ForkSafeMutex<Forms>());
  TheForms().all.insert(&def);
}

std::string AnySignature(std::string_view name) { return fmt::format("{}(...)", name); }

std::string RecordedSignature(const OpDef& def) {
  const std::lock_guard lock(ForkSafeMutex<Forms>());
  return TheForms().all.contains(&def) ? AnySignature(def.name) : def.Signature();
}

std::string RecordedSource(const OpDef& def) {
  const PythonOperator* python = FindPythonOperator(def.name);
  if (python != nullptr && &python->def == &def) {
    return "Python, in " + python->file.substr(python->file.rfind('/') + 1);
  }
  return PackageLabel(def.library);
}

}  // namespace openatc
