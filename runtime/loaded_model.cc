#include "runtime/loaded_model.h"

#include <algorithm>
#include <new>
#include <numeric>
#include <utility>

#include "base/fork_safe_mutex.h"
#include "base/quote.h"
#include "base/stack_room.h"
#include "graph/ir/verify.h"
#include "plugin/catalog.h"
#include "plugin/stored_code.h"
#include "register/lookup/registry.h"
#include "runtime/embedded_libraries.h"
#include "runtime/executable.h"
#include "runtime/input_check.h"
#include "runtime/variants/graph_variant.h"
#include "runtime/variants/last_position.h"

namespace openatc {
namespace {

// Each has sessions of its own, with their arenas.
constexpr size_t kMaxVariants = 16;

Status CheckCustomOp(const Resolver& resolver, const CustomOpRecord& record) {
  // Its nodes say what they need, and are checked against whichever form there is.
  if (record.signature == AnySignature(record.name)) return OkStatus();
  const OpDef* def = resolver.Find(record.name);
  if (def == nullptr) {
    const CatalogEntry& entry = resolver.EntryOf(record.name);
    if (entry.has_kernel()) RETURN_IF_ERROR(entry.CheckDeclared());
    return Error(Code::kNotFound, "no package provides it; the model was compiled with {}\n{}",
                 record.package, DescribePackageSearch())
        .Fix("add that package's folder to ASCEND_CUSTOM_OPP_PATH");
  }
  if (def->Signature() != record.signature) {
    return Invalid(
               "its definition has changed since the model was compiled\n"
               "    compiled with: {} from {}\n    found now:     {} in {}",
               record.signature, record.package, def->Signature(), def->library)
        .Fix("compile the model again, or put the earlier package on ASCEND_CUSTOM_OPP_PATH");
  }
  return OkStatus();
}

// For an operator whose code the model carries, and which was looked for elsewhere.
Status CheckWithoutTrust(const Resolver& resolver, const CustomOpRecord& record) {
  const bool is_installed =
      resolver.Find(record.name) || resolver.EntryOf(record.name).has_kernel();
  const Status status = CheckCustomOp(resolver, record);
  if (is_installed && status.ok()) return status;
  const std::string cause =
      is_installed ? std::string(status.cause())
                   : fmt::format("no installed package provides it\n{}", DescribePackageSearch());
  return Error(is_installed ? status.code() : Code::kNotFound,
               "{}\n  the model carries {}, but embedded code runs only if the caller opts in",
               cause, record.package)
      .Fix(
          "add that package's folder to ASCEND_CUSTOM_OPP_PATH, or trust the model as you would a "
          "program: its code gets all the rights of this process, and `omtool info` lists it. The "
          "option is trust_embedded_code in Python, C and C++, --trust_embedded_code for omtool, "
          "and OPENATC_TRUST_EMBEDDED_CODE=1 for ACL and Horizon programs");
}

Status FindCustomOps(const Resolver& resolver, ArrayRef<CustomOpRecord> records) {
  const auto is_carried = [&](const CustomOpRecord& op) { return resolver.FindOwn(op.name); };
  if (!llvm::all_of(records, is_carried)) RETURN_IF_ERROR(LoadPackages(PackageUse::kRun));
  for (const CustomOpRecord& record : records) {
    const auto check =
        record.is_embedded && !is_carried(record) ? CheckWithoutTrust : CheckCustomOp;
    const std::string place = "custom operator " + Quote(record.name);
    RETURN_IF_ERROR(check(resolver, record).At(place));
    if (is_carried(record)) continue;
    RETURN_IF_ERROR(CheckNoneSkippedAbove(resolver.EntryOf(record.name).def.library).At(place));
  }
  return OkStatus();
}

// An operator that this release lacks is reported at its node.
Status CheckOpVersions(const Program& program) {
  for (const auto& [name, version] : program.op_versions) {
    const OpDef* def = FindBuiltIn(name);
    if (def == nullptr || version <= def->version) continue;
    return Unsupported(
               "the model uses version {} of the operator {}, and this release has version {}",
               version, name, def->version)
        .Fix("upgrade OpenATC, or compile the model again with this release");
  }
  return OkStatus();
}

Result<GraphVariant> WithChosenOutputs(const Graph& graph, ArrayRef<int> outputs,
                                       bool last_position) {
  GraphVariant variant = CopyForVariant(graph);
  KeepOutputs(variant, outputs);
  if (last_position) RETURN_IF_ERROR(CutToLastPosition(variant, outputs, /*state=*/{}));
  return variant;
}

}  // namespace

LoadedModel::LoadedModel(Program program, int threads)
    : program_(std::move(program)), pool_(threads) {}
LoadedModel::~LoadedModel() = default;

Result<std::unique_ptr<LoadedModel>> LoadedModel::Create(Program program, int threads,
                                                         bool trust_embedded_code,
                                                         Resolver resolver) {
  if (threads < 0 || threads > kMaxThreads) {
    return Invalid("{} is not a usable number of threads", threads)
        .Fix(fmt::format("use 1 to {}, or 0 for all the cores that the process may use",
                         kMaxThreads));
  }
  RETURN_IF_ERROR(CheckOpVersions(program));
  RETURN_IF_ERROR(Verify(*program.graph));
  std::unique_ptr<LoadedModel> model(new LoadedModel(std::move(program), threads));
  if (trust_embedded_code && !model->program_.embedded.files.empty()) {
    RETURN_IF_ERROR(LoadEmbeddedOperators(model->program_, resolver));
  }
  model->trusts_code_ = trust_embedded_code;
  const ModelTrustScope trust(trust_embedded_code);
  RETURN_IF_ERROR(FindCustomOps(resolver, model->program_.custom_ops));
  RETURN_IF_ERROR(resolver.Bind(*model->program_.graph));
  ASSIGN_OR_RETURN(model->whole_, Executable::Create(*model->program_.graph, model->pool_));
  return model;
}

Result<int> LoadedModel::InputIndex(std::string_view name) const {
  const ArrayRef<Value*> inputs = graph().inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->name == name) return static_cast<int>(i);
  }
  return Invalid("the model has no input of this name")
      .At("input " + Quote(name))
      .Fix("use one of these: " + DescribeInputs(graph()));
}

Result<int> LoadedModel::OutputIndex(std::string_view name) const {
  const int count = static_cast<int>(graph().outputs().size());
  for (int i = 0; i < count; ++i) {
    if (graph().output_name(i) == name) return i;
  }
  std::string names;
  for (int i = 0; i < count; ++i) names += (i > 0 ? ", " : "") + Quote(graph().output_name(i));
  return Invalid("the model has no output of this name")
      .At("output " + Quote(name))
      .Fix("use one of these: " + names);
}

Result<std::vector<Datum>> LoadedModel::Run(ArrayRef<Datum> inputs, RunObserver* observer) const {
  std::vector<Datum> outputs(graph().outputs().size());
  RETURN_IF_ERROR(RunInto(inputs, outputs, observer));
  return outputs;
}

Status LoadedModel::RunInto(ArrayRef<Datum> inputs, MutableArrayRef<Datum> outputs,
                            RunObserver* observer) const {
  CHECK_THAT(outputs.size() == graph().outputs().size());
  RETURN_IF_ERROR(CheckInputs(program_, inputs));
  return Execute(*whole_, inputs, outputs, {.observer = observer});
}

Status LoadedModel::RunInto(ArrayRef<Datum> inputs, const OutputChoice& choice,
                            MutableArrayRef<Datum> outputs) const {
  if (!choice.outputs && !choice.last_position) return RunInto(inputs, outputs);
  CHECK_THAT(outputs.size() ==
             (choice.outputs ? choice.outputs->size() : graph().outputs().size()));
  RETURN_IF_ERROR(CheckInputs(program_, inputs));
  SmallVector<int, 128> key(outputs.size());
  std::iota(key.begin(), key.end(), 0);
  if (choice.outputs) llvm::copy(*choice.outputs, key.begin());
  key.push_back(choice.last_position ? 1 : 0);
  const auto make = [&] {
    return WithChosenOutputs(graph(), ArrayRef<int>(key).drop_back(), choice.last_position);
  };
  ASSIGN_OR_RETURN(const std::shared_ptr<const Executable> executable, Variant(key, make));
  return Execute(*executable, inputs, outputs, {});
}

Result<std::shared_ptr<const Executable>> LoadedModel::Variant(
    ArrayRef<int> key, FunctionRef<Result<GraphVariant>()> make) const {
  {
    const std::lock_guard lock(ForkSafeMutex<LoadedModel>());
    const auto found = llvm::find_if(variants_, [&](auto& kept) { return key.equals(kept.key); });
    if (found != variants_.end()) {
      std::rotate(variants_.begin(), found, found + 1);
      return variants_.front().executable;
    }
  }
  std::shared_ptr<const Executable> made;
  RETURN_IF_ERROR(WithStackRoom(kStackForAnything, [&]() -> Status {
    const ModelTrustScope trust(trusts_code_);
    ASSIGN_OR_RETURN(GraphVariant variant, make());
    ASSIGN_OR_RETURN(made, Executable::Create(std::move(variant), *whole_));
    return OkStatus();
  }));
  KeptVariant dropped;  // outside the lock, since it may hold the state of plugins
  const std::lock_guard lock(ForkSafeMutex<LoadedModel>());
  if (variants_.size() == kMaxVariants) {
    dropped = std::move(variants_.back());
    variants_.pop_back();
  }
  variants_.insert(variants_.begin(), {key.vec(), made});
  return made;
}

Status LoadedModel::Execute(const Executable& executable, ArrayRef<Datum> inputs,
                            MutableArrayRef<Datum> outputs, const RunSettings& settings) const {
  try {
    const ModelTrustScope trust(trusts_code_);
    return executable.Run(inputs, outputs, settings);
  } catch (const std::bad_alloc&) {
    return Error(Code::kOutOfMemory, "the run needs more memory than there is")
        .Fix("use smaller inputs, or give the process more memory");
  }
}

Result<std::vector<Shape>> LoadedModel::OutputShapes(ArrayRef<Datum> inputs) const {
  RETURN_IF_ERROR(CheckInputs(program_, inputs));
  return PlanOutputShapes(whole_->schedule(), inputs);
}

}  // namespace openatc
