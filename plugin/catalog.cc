#include "plugin/catalog.h"

#include <filesystem>
#include <list>
#include <map>
#include <mutex>
#include <set>

#include "base/error_number.h"
#include "base/log.h"
#include "device/device.h"
#include "openatc/fork_safe.h"
#include "plugin/claims.h"
#include "plugin/plugin_activity.h"

namespace openatc {
namespace {

using PieceList = std::vector<const Piece*>;

struct Registered {
  std::list<Piece> pieces;
  std::map<PieceList, CatalogEntry> entries;  // by the pieces in view, in the order of their ranks
};

struct Catalog {
  // Recursive, since a declaration runs the plugin's code.
  ForkSafe<std::recursive_mutex> mutex;
  std::map<std::string, Registered, std::less<>> by_name;
};

Catalog& TheCatalog() {
  static auto* const catalog = new Catalog;
  return *catalog;
}

PieceList InView(const std::list<Piece>& pieces, ArrayRef<std::string> among) {
  std::multimap<int, const Piece*> by_rank;
  for (const Piece& piece : pieces) {
    if (among.empty() || piece.library.empty()) {
      if (const std::optional<int> rank = LibraryRank(piece.library))
        by_rank.emplace(*rank, &piece);
    } else if (const auto* found = llvm::find(among, piece.library); found != among.end()) {
      by_rank.emplace(found - among.begin(), &piece);
    }
  }
  const auto ranked = llvm::make_second_range(by_rank);
  return {ranked.begin(), ranked.end()};
}

// Its calls name their node in the verbose log, and in the report of a crash.
KernelDef Traced(KernelDef kernel) {
  const std::string text =
      fmt::format("{}, from {}", kernel.Describe(), PackageLabel(kernel.library));
  const auto trace = [&](auto& callback) {
    callback = [text, callback](auto& node, auto... stream) {
      if (IsVerbose())
        LogLine(fmt::format("choose for {}: the kernel for {}", node.Describe(), text));
      const PluginActivity activity(node);
      return callback(node, stream...);
    };
  };
  trace(kernel.compile);
  trace(kernel.make_state);
  return kernel;
}

// A device's kernels may have a library of their own, which fails to load where the device's
// libraries are missing. Those of another package might compute something else.
std::vector<KernelDef> ChooseKernels(const PieceList& ranked, CatalogEntry& entry) {
  const auto folder = [](const std::string& library) {
    return std::filesystem::path(library).lexically_normal().parent_path();
  };
  std::vector<KernelDef> kernels;
  std::map<std::string, std::string> providers;  // by device
  for (const Piece* piece : ranked) {
    const auto* kernel = piece->As<KernelDef>();
    if (kernel == nullptr) continue;
    const std::string best = kernels.empty() ? kernel->library : kernels[0].library;
    if (folder(kernel->library) == folder(best)) providers.emplace(kernel->device, kernel->library);
    const std::string& used = providers.contains(kernel->device) ? providers[kernel->device] : best;
    if (used == kernel->library) {
      kernels.push_back(Traced(*kernel));
    } else if (!llvm::is_contained(entry.shadowed, kernel->library)) {
      entry.shadowed.push_back(kernel->library);
      entry.clashes.push_back(
          fmt::format("clash: {} is implemented by both {} and {}; the first is used",
                      entry.def.name, used, kernel->library));
    }
  }
  std::ranges::stable_partition(kernels, [](const KernelDef& each) { return each.device == kCpu; });
  return kernels;
}

Pieces ChoosePieces(PieceList ranked, CatalogEntry& entry) {
  std::map<std::string, std::string> package_of;
  for (const LibraryInUse& library : LibrariesInUse()) package_of[library.name] = library.package;
  const auto is_in_package_of = [&](const std::string& library) {
    return [&](const Piece* piece) { return package_of[piece->library] == package_of[library]; };
  };
  const auto refusal = llvm::find_if(ranked, [](const Piece* each) { return each->As<Refusal>(); });
  if (refusal != ranked.end()) {
    const auto is_stand_in = std::not_fn(is_in_package_of((*refusal)->library));
    ranked.erase(std::remove_if(refusal, ranked.end(), is_stand_in), ranked.end());
  }
  std::vector<KernelDef> kernels = ChooseKernels(ranked, entry);
  if (!kernels.empty()) {
    // A kernel reads its ports and attributes as its own package declares them.
    const std::string& home = kernels[0].library;
    std::ranges::stable_partition(ranked, is_in_package_of(home));
    std::ranges::stable_partition(ranked, [&](const Piece* each) { return each->library == home; });
  }
  return {std::move(ranked), std::move(kernels)};
}

// One header is often built into several libraries, so equal declarations are no clash.
void AddDeclarationClashes(const Pieces& pieces, const Piece& used, CatalogEntry& entry) {
  std::set<std::string> seen = {used.library};
  for (const Piece* piece : pieces.ranked) {
    if (piece->As<Declaration>() == nullptr || !seen.insert(piece->library).second) continue;
    const Result<OpDef> other = piece->As<Declaration>()->make(pieces);
    if (!other.ok() || other->Signature() == entry.def.Signature()) continue;
    entry.clashes.push_back(
        fmt::format("clash: {} declares {}, and {} declares {}; the first is used", used.library,
                    entry.def.Signature(), piece->library, other->Signature()));
  }
}

CatalogEntry Assemble(std::string_view name, const PieceList& ranked) {
  CatalogEntry entry{.def = {.set = OpSet::kCustom,
                             .name = std::string(name),
                             .inputs = {{"x", Arity::kDynamic}},
                             .outputs = {{"y", Arity::kDynamic}}}};
  Pieces pieces = ChoosePieces(ranked, entry);
  const Piece* own = pieces.Best<Declaration>();
  const Piece* fallback = pieces.kernels.empty() ? nullptr : pieces.Best<FallbackDeclaration>();
  if (own != nullptr || fallback != nullptr) {
    Result<OpDef> made =
        (own ? own->As<Declaration>() : fallback->As<FallbackDeclaration>())->make(pieces);
    entry.failure = made.status();
    entry.is_declared = made.ok();
    if (made.ok()) entry.def = *std::move(made);
  }
  OpDef& def = entry.def;
  if (own != nullptr && entry.is_declared) {
    def.rule_libraries.insert(def.rule_libraries.begin(), own->library);
    entry.takes_any_attribute = own->As<Declaration>()->takes_any_attribute;
    AddDeclarationClashes(pieces, *own, entry);
  }
  if (entry.failure.ok()) {
    const bool takes_any_attribute = own == nullptr || entry.takes_any_attribute;
    entry.failure = ApplyClaims(ClaimsAmong(pieces), takes_any_attribute, def);
    entry.is_declared &= entry.failure.ok();
  }
  def.kernels = std::move(pieces.kernels);
  if (entry.has_kernel()) def.library = def.kernels[0].library;
  def.package = PackageLabel(def.library);
  def.sizes_outputs = true;
  return entry;
}

}  // namespace

void RegisterPiece(std::string_view name, std::any value, std::string_view what) {
  const std::string library = LoadingLibrary();
  if (!what.empty() && IsVerbose()) {
    LogLine(fmt::format("register {}: {}, in {}", name, what,
                        library.empty() ? "the application" : library));
  }
  const std::lock_guard lock(TheCatalog().mutex);
  TheCatalog().by_name[std::string(name)].pieces.push_back({library, std::move(value)});
}

void RegisterKernelPiece(std::string_view name, KernelDef kernel) {
  kernel.library = LoadingLibrary();
  RegisterPiece(name, kernel, "a kernel for " + kernel.Describe());
}

Status CatalogEntry::CheckDeclared() const {
  if (is_declared || !failure.ok()) return failure;
  if (has_kernel()) {
    return Numbered(ErrorNumber::kNoPrototype,
                    Error(Code::kNotFound, "{} has a kernel in {}, but no REG_OP prototype\n{}",
                          def.name, def.library, DescribePackageSearch()))
        .Fix("put a library with its REG_OP and infer function in the package's op_proto/ folder");
  }
  return Numbered(ErrorNumber::kNoPrototype,
                  Error(Code::kNotFound, "no library declares the GE operator {} with REG_OP\n{}",
                        def.name, DescribePackageSearch()))
      .Fix(
          "put the operator's library in a package on ASCEND_CUSTOM_OPP_PATH, under "
          "op_graph/lib/<os>/<arch>/");
}

const CatalogEntry& LookUpOperator(std::string_view name, ArrayRef<std::string> among) {
  const std::lock_guard lock(TheCatalog().mutex);
  Registered& registered = TheCatalog().by_name[std::string(name)];
  const PieceList ranked = InView(registered.pieces, among);
  const auto known = registered.entries.find(ranked);
  if (known != registered.entries.end()) return known->second;
  return registered.entries.emplace(ranked, Assemble(name, ranked)).first->second;
}

std::vector<const CatalogEntry*> ListCatalog() {
  const auto is_fallback = [](const Piece& piece) { return piece.As<FallbackDeclaration>(); };
  const std::lock_guard lock(TheCatalog().mutex);
  std::vector<const CatalogEntry*> entries;
  for (const auto& [name, registered] : TheCatalog().by_name) {
    if (llvm::all_of(registered.pieces, is_fallback)) continue;
    const CatalogEntry& entry = LookUpOperator(name);
    if (entry.is_declared || entry.has_kernel()) entries.push_back(&entry);
  }
  return entries;
}

}  // namespace openatc
