#include "plugin/ge/catalog.h"

#include <climits>
#include <cstring>
#include <filesystem>
#include <list>
#include <mutex>
#include <set>

#include "base/error_number.h"
#include "base/log.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "openatc/fork_safe.h"
#include "plugin/ge/custom_op_def.h"
#include "plugin/guard.h"
#include "plugin/ge/kernel_choice.h"
#include "plugin/ge/pinned.h"
#include "plugin/packages.h"
#include "plugin/python/operator.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

// All that were registered for one type, in that order.
template <typename T>
using Candidates = std::list<Registered<T>>;

struct Entry {
  Candidates<Implementation> custom_op;
  Candidates<ge::OpCreator> creator;
  Candidates<ge::InferShapeFunc> infer;
  Candidates<ge::VerifyFunc> verify;
  Candidates<gert::OpImplRegister::InferShapeKernelFunc> infer_shape;
  Candidates<gert::OpImplRegister::InferDataTypeKernelFunc> infer_type;
  Candidates<std::vector<int32_t>> value_inputs;
  Candidates<std::shared_ptr<const ApiSchema>> schema;
  std::vector<std::string> refused;  // the libraries of which a registration was refused
  GePieces published;
};

struct Catalog {
  // Recursive, since a prototype's constructor is the plugin's code.
  ForkSafe<std::recursive_mutex> mutex;
  std::map<std::string, Entry, std::less<>> entries;
};

Catalog& TheCatalog() {
  static auto* const catalog = new Catalog;
  return *catalog;
}

template <typename T>
void Register(ge::NameRef type, Candidates<T> Entry::* piece, const T& value) {
  if (!value) return;
  const std::lock_guard lock(TheCatalog().mutex);
  (TheCatalog().entries[type.c_str()].*piece).push_back({value, LoadingLibrary()});
}

using Ranking = FunctionRef<std::optional<int>(std::string_view library)>;
constexpr auto kSearchPath = [](std::string_view library) { return LibraryRank(library); };

template <typename T>
const Registered<T>* Best(const Candidates<T>& candidates, const std::string* preferred,
                          Ranking rank_of = kSearchPath) {
  const Registered<T>* best = nullptr;
  int best_rank = 0;
  for (const Registered<T>& candidate : candidates) {
    if (preferred != nullptr && candidate.library == *preferred) return &candidate;
    const std::optional<int> rank = rank_of(candidate.library);
    if (!rank || (best != nullptr && *rank >= best_rank)) continue;
    best = &candidate;
    best_rank = *rank;
  }
  return best;
}

void LogRegistration(std::string_view type, std::string_view what) {
  const std::string library = LoadingLibrary();
  LogLine(fmt::format("register {}: {}, in {}", type, what,
                      library.empty() ? "the application" : library));
}

void RegisterImplementation(ge::NameRef type, const Implementation& kernel) {
  if (IsVerbose()) LogRegistration(type.c_str(), "a kernel for " + Describe(kernel));
  Register(type, &Entry::custom_op, kernel);
}

// A device's kernels may have a library of their own, which fails to load where the device's
// libraries are missing. Those of another package might compute something else.
std::vector<const Registered<Implementation>*> ChooseKernels(const Entry& entry,
                                                             Ranking rank_of = kSearchPath) {
  const auto* best = Best(entry.custom_op, nullptr, rank_of);
  if (best == nullptr) return {};
  const auto folder = [](const std::string& library) {
    return std::filesystem::path(library).lexically_normal().parent_path();
  };
  std::map<std::string, std::pair<int, std::string>> providers;  // by device: rank and library
  for (const auto& [kernel, library] : entry.custom_op) {
    const std::optional<int> rank = rank_of(library);
    if (!rank || folder(library) != folder(best->library)) continue;
    auto& provider = providers.try_emplace(kernel.device, *rank, library).first->second;
    if (*rank < provider.first) provider = {*rank, library};
  }
  std::vector<const Registered<Implementation>*> kernels;
  for (const auto& kernel : entry.custom_op) {
    const auto provider = providers.find(kernel.value.device);
    if (provider != providers.end() && provider->second.second == kernel.library) {
      kernels.push_back(&kernel);
    }
  }
  // The first gives a class's rules.
  std::stable_partition(kernels.begin(), kernels.end(),
                        [](const auto* kernel) { return kernel->value.device == kCpu; });
  return kernels;
}

std::string PackageOf(std::string_view name) {
  for (const LibraryInUse& library : LibrariesInUse()) {
    if (library.name == name) return library.package;
  }
  return "";
}

GePieces Choose(const Entry& entry, Ranking given_rank = kSearchPath) {
  // No later package stands in for what was refused: it might compute something else.
  const auto visible_rank = [&](std::string_view library) -> std::optional<int> {
    const std::optional<int> rank = given_rank(library);
    for (const std::string& other : entry.refused) {
      const std::optional<int> ahead = given_rank(other);
      if (ahead && ahead < rank && PackageOf(other) != PackageOf(library)) return std::nullopt;
    }
    return rank;
  };
  std::vector<const Registered<Implementation>*> kernels = ChooseKernels(entry, visible_rank);
  const auto* custom_op = kernels.empty() ? nullptr : kernels[0];
  const std::string* home = custom_op == nullptr ? nullptr : &custom_op->library;
  // A kernel reads its attributes as its own package declares them.
  const auto rank_of = [&](std::string_view library) {
    std::optional<int> rank = visible_rank(library);
    if (rank && home != nullptr && PackageOf(library) == PackageOf(*home)) *rank += INT_MIN;
    return rank;
  };
  const auto* creator = Best(entry.creator, home, rank_of);
  const auto* schema =
      creator == nullptr ? nullptr : Best(entry.schema, &creator->library, rank_of);
  return {custom_op,
          creator,
          Best(entry.infer, home, rank_of),
          Best(entry.verify, home, rank_of),
          Best(entry.infer_shape, home, rank_of),
          Best(entry.infer_type, home, rank_of),
          Best(entry.value_inputs, home, rank_of),
          schema != nullptr && schema->library == creator->library ? schema : nullptr,
          std::move(kernels)};
}

Result<ge::Operator> Create(const Registered<ge::OpCreator>& creator, const std::string& name,
                            const std::string& type) {
  ge::Operator op;
  RETURN_IF_ERROR(CallPlugin({"REG_OP", type, creator.library}, [&] {
    op = creator.value(ge::AscendString(name));
    return ge::GRAPH_SUCCESS;
  }));
  return op;
}

std::string SignatureFrom(const Registered<ge::OpCreator>& creator, const std::string& type) {
  const Result<ge::Operator> op = Create(creator, "", type);
  return op.ok() ? DeclareGeOp(type, ge::HandleAccess::Of(*op)->prototype).Signature() : "";
}

// One header is often built into several libraries, so equal prototypes are no clash.
void AddClashes(const std::string& type, const Entry& entry, const GePieces& chosen,
                std::vector<std::string>& clashes) {
  std::set<std::string> reported;
  const auto is_rival = [&](const std::string& library, const std::string& winner) {
    return library != winner && LibraryRank(library) && reported.insert(library).second;
  };
  for (const auto& other : entry.custom_op) {
    if (chosen.custom_op == nullptr || llvm::is_contained(chosen.kernels, &other)) continue;
    const auto* same_device = llvm::find_if(ArrayRef(chosen.kernels), [&](const auto* kernel) {
      return kernel->value.device == other.value.device;
    });
    const std::string& winner =
        (same_device == ArrayRef(chosen.kernels).end() ? chosen.custom_op : *same_device)->library;
    if (!is_rival(other.library, winner)) continue;
    clashes.push_back(fmt::format("clash: {} is implemented by both {} and {}; the first is used",
                                  type, winner, other.library));
  }
  for (const auto& other : entry.creator) {
    if (chosen.creator == nullptr || !is_rival(other.library, chosen.creator->library)) continue;
    const std::string used = SignatureFrom(*chosen.creator, type);
    const std::string ignored = SignatureFrom(other, type);
    if (used == ignored) continue;
    clashes.push_back(fmt::format("clash: {} declares {}, and {} declares {}; the first is used",
                                  chosen.creator->library, used, other.library, ignored));
  }
}

}  // namespace

GePieces FindGePieces(std::string_view type) {
  if (const PinnedOperator* pinned = PinScope::Find(type)) return pinned->pieces;
  const std::lock_guard lock(TheCatalog().mutex);
  const auto entry = TheCatalog().entries.find(type);
  return entry == TheCatalog().entries.end() ? GePieces() : Choose(entry->second);
}

GePieces FindGePiecesIn(std::string_view type, ArrayRef<std::string> libraries) {
  const auto rank_of = [&](std::string_view library) -> std::optional<int> {
    const auto* found = llvm::find(libraries, library);
    if (found == libraries.end() && !library.empty()) return std::nullopt;
    return static_cast<int>(found - libraries.begin());
  };
  const std::lock_guard lock(TheCatalog().mutex);
  const auto entry = TheCatalog().entries.find(type);
  return entry == TheCatalog().entries.end() ? GePieces() : Choose(entry->second, rank_of);
}

void RegisterRefusal(const std::string& type) {
  const std::lock_guard lock(TheCatalog().mutex);
  TheCatalog().entries[type].refused.push_back(LoadingLibrary());
}

void RegisterApiKernel(const std::string& type, const Implementation& kernel) {
  RegisterImplementation(type, kernel);
}

void RegisterApiSchema(const std::string& type, const std::shared_ptr<const ApiSchema>& schema,
                       const ge::OpCreator& creator) {
  if (IsVerbose()) LogRegistration(type, "a schema");
  const std::lock_guard lock(TheCatalog().mutex);
  Register(type, &Entry::schema, schema);
  Register(type, &Entry::creator, creator);
}

std::vector<std::string> ImplementedGeTypes() {
  const std::lock_guard lock(TheCatalog().mutex);
  std::vector<std::string> types;
  for (const auto& [type, entry] : TheCatalog().entries) {
    if (Best(entry.custom_op, nullptr) != nullptr) types.push_back(type);
  }
  return types;
}

std::vector<std::string> ShadowedImplementations(std::string_view type) {
  const std::lock_guard lock(TheCatalog().mutex);
  const auto entry = TheCatalog().entries.find(type);
  if (entry == TheCatalog().entries.end()) return {};
  const auto chosen = ChooseKernels(entry->second);
  std::set<std::string> libraries;
  for (const auto& other : entry->second.custom_op) {
    if (LibraryRank(other.library) && !llvm::is_contained(chosen, &other))
      libraries.insert(other.library);
  }
  return {libraries.begin(), libraries.end()};
}

Result<ge::Operator> CreateGeOperator(const std::string& name, const std::string& type) {
  if (const auto* creator = FindGePieces(type).creator) return Create(*creator, name, type);
  const auto built_in = BuiltInGeCreators().find(type);
  if (built_in != BuiltInGeCreators().end()) return built_in->second(ge::AscendString(name));
  if (const auto* kernel = FindGePieces(type).custom_op) {
    return Numbered(ErrorNumber::kNoPrototype,
                    Error(Code::kNotFound, "{} has a kernel in {}, but no REG_OP prototype\n{}",
                          type, kernel->library, DescribePackageSearch()))
        .Fix("put a library with its REG_OP and infer function in the package's op_proto/ folder");
  }
  return Numbered(ErrorNumber::kNoPrototype,
                  Error(Code::kNotFound, "no library declares the GE operator {} with REG_OP\n{}",
                        type, DescribePackageSearch()))
      .Fix(
          "put the operator's library in a package on ASCEND_CUSTOM_OPP_PATH, under "
          "op_graph/lib/<os>/<arch>/");
}

std::vector<std::string> PublishGeOperators(PackageUse use) {
  const PinnedOperators none;  // what is published is for every model
  const PinScope scope(none);
  const std::lock_guard lock(TheCatalog().mutex);
  std::vector<std::string> warnings;
  for (auto& [type, entry] : TheCatalog().entries) {
    const GePieces pieces = Choose(entry);
    AddClashes(type, entry, pieces, warnings);
    if (pieces.custom_op == nullptr || pieces == entry.published) continue;
    const Result<ge::Operator> op = CreateGeOperator("", type);
    if (op.ok()) {
      RegisterOp(MakeCustomOpDef(type, ge::HandleAccess::Of(*op)->prototype, pieces));
      entry.published = pieces;
    } else if (use == PackageUse::kCompile && FindPythonOperator(type) == nullptr) {
      warnings.push_back(fmt::format("{} implements {}, but no library declares it with REG_OP",
                                     pieces.custom_op->library, type));
    }
  }
  return warnings;
}

}  // namespace openatc

namespace ge {

using openatc::Entry;

OperatorCreatorRegister::OperatorCreatorRegister(NameRef type, const OpCreator& creator) {
  if (openatc::IsVerbose()) openatc::LogRegistration(type.c_str(), "a prototype");
  openatc::Register(type, &Entry::creator, creator);
}

InferShapeFuncRegister::InferShapeFuncRegister(NameRef type, const InferShapeFunc& function) {
  openatc::Register(type, &Entry::infer, function);
}

VerifyFuncRegister::VerifyFuncRegister(NameRef type, const VerifyFunc& function) {
  openatc::Register(type, &Entry::verify, function);
}

CustomOpCreatorRegister::CustomOpCreatorRegister(NameRef type, const CustomOpCreator& creator) {
  // The macro spells the class as it was given, perhaps with its namespace.
  const char* scope_end = std::strrchr(type.c_str(), ':');
  openatc::RegisterImplementation(scope_end == nullptr ? type : scope_end + 1,
                                  {.make_class = creator});
}

CustomOpCreatorRegister::CustomOpCreatorRegister(NameRef type, NameRef device,
                                                 const CustomOpCreator& creator) {
  const openatc::Status known = openatc::CheckDeviceName(device.c_str());
  if (known.ok()) {
    openatc::RegisterImplementation(type, {.make_class = creator, .device = device.c_str()});
  } else {
    openatc::RegisterRefusal(type.c_str());
    openatc::Warn(fmt::format("a class for {} is refused: {}", type.c_str(), known.cause()));
  }
}

Operator OperatorFactory::CreateOperator(NameRef name, NameRef type) {
  const openatc::Result<Operator> op = openatc::CreateGeOperator(name.c_str(), type.c_str());
  return op.ok() ? *op : Operator();
}

bool OperatorFactory::IsExistOp(NameRef type) { return !CreateOperator("", type).IsEmpty(); }

graphStatus OperatorFactory::GetOpsTypeList(std::vector<AscendString>& types) {
  std::set<std::string> names;
  for (const auto& [type, creator] : openatc::BuiltInGeCreators()) names.insert(type);
  const std::lock_guard lock(openatc::TheCatalog().mutex);
  for (const auto& [type, entry] : openatc::TheCatalog().entries) {
    if (openatc::Choose(entry).creator != nullptr) names.insert(type);
  }
  types = std::vector<AscendString>(names.begin(), names.end());
  return GRAPH_SUCCESS;
}

}  // namespace ge

namespace gert {

using openatc::Entry;

OpImplRegister& OpImplRegister::InferShape(InferShapeKernelFunc function) {
  openatc::Register(type_, &Entry::infer_shape, function);
  return *this;
}

OpImplRegister& OpImplRegister::InferDataType(InferDataTypeKernelFunc function) {
  openatc::Register(type_, &Entry::infer_type, function);
  return *this;
}

OpImplRegister& OpImplRegister::InputsDataDependency(std::initializer_list<int32_t> ir_indices) {
  const std::lock_guard lock(openatc::TheCatalog().mutex);
  auto& lists = openatc::TheCatalog().entries[type_.GetString()].value_inputs;
  const std::string library = openatc::LoadingLibrary();
  if (lists.empty() || lists.back().library != library) lists.push_back({{}, library});
  llvm::append_range(lists.back().value, ir_indices);
  return *this;
}

}  // namespace gert
