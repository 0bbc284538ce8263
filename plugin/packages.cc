#include "plugin/packages.h"

#include <llvm/ADT/ScopeExit.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/log.h"
#include "openatc/fork_safe.h"
#include "plugin/catalog.h"
#include "plugin/elf_file.h"
#include "plugin/isolation.h"
#include "plugin/origin.h"
#include "plugin/package_search.h"
#include "plugin/plugin_activity.h"
#include "plugin/shared_object.h"

namespace openatc {
namespace {

thread_local const std::string* loading_library = nullptr;

// A library that is whole shows by its imports what it can register.
bool MayHaveParsers(const LibraryFile& file) {
  if (file.is_parser_plugin) return true;
  const Result<MappedFile> image = MappedFile::Open(file.path);
  if (!image.ok() || !CheckInterfaceVersion(image->bytes()).ok()) return true;
  const ElfFile library(image->bytes());
  const std::vector<ElfFile::Symbol> symbols = library.DynamicSymbols();
  return symbols.empty() || std::ranges::any_of(symbols, [](const ElfFile::Symbol& symbol) {
           return symbol.name.starts_with("_ZN4domi10OpReceiver") ||
                  symbol.name.starts_with("_ZN2ge12PassReceiver");
         });
}

std::filesystem::path FolderOf(std::string_view library) {
  return std::filesystem::path(library).lexically_normal().parent_path();
}

// The outcome of the latest search. Registries read it while a library loads, so it has a lock of
// its own.
struct Search {
  void Append(const std::string& library) {
    ranks.emplace(library, static_cast<int>(ranks.size()));
  }

  // `file` is empty where the libraries could not even be listed.
  void Skip(const std::string& reason, const LibraryFile& file) {
    description += fmt::format("      {}\n", reason);
    const auto refusal = [&](std::string_view why) {
      return Error(Code::kPlugin, "{}\n         {}", reason, why)
          .Fix(
              "repair the package, or take it off the search path (ASCEND_CUSTOM_OPP_PATH, or "
              "vendors/config.ini under ASCEND_OPP_PATH)");
    };
    if (!file.is_parser_plugin && first_skipped.ok()) {
      first_skipped = refusal("it comes earlier in the search, and may hold this operator");
      skipped_rank = static_cast<int>(ranks.size());
      skipped_folder = FolderOf(file.path);
    }
    if (first_skipped_parser.ok() && MayHaveParsers(file)) {
      first_skipped_parser =
          refusal("it may hold a pass, or a parser plugin that replaces a built-in operator");
    }
  }

  std::map<std::string, int, std::less<>> ranks;
  std::string description;
  Status first_skipped;  // of the libraries that may hold operators
  int skipped_rank = 0;  // which it would have had
  std::filesystem::path skipped_folder;
  Status first_skipped_parser;
};

struct SharedSearch {
  ForkSafe<std::mutex> mutex;
  Search latest;
  std::map<std::string, std::string, std::less<>> labels;
  std::map<std::string, LibraryInUse> files;
};

SharedSearch& Shared() {
  static auto* const shared = new SharedSearch;
  return *shared;
}

Result<void*> OpenAs(const std::string& path, const std::string& name, bool is_for_onnxruntime) {
  loading_library = &name;
  const auto forget = llvm::make_scope_exit([] { loading_library = nullptr; });
  const PluginCallback callback = {"a static initialiser", "", name};
  const PluginActivity activity(callback);
  ASSIGN_OR_RETURN(void* const handle, OpenSharedObject(path, is_for_onnxruntime));
  if (is_for_onnxruntime) RETURN_IF_ERROR(RegisterOnnxRuntimeOperators(handle));
  return handle;
}

// Libraries are never unloaded, since models in memory run their code. One is known by its file,
// so that a rebuilt one is loaded afresh, and one with two paths is loaded once.
class Loader {
 public:
  // The error is that of a library that may have parser plugins.
  Status Load(PackageUse use, const Resolver& resolver) {
    const std::lock_guard lock(mutex_);
    Search search;
    for (const NamedPackage& package : named_) {
      search.description += fmt::format("    {}\n", package.path);
      for (const std::string& library : package.libraries) search.Append(library);
    }
    std::vector<std::string> warnings;
    for (const PackageFolder& package : FindPackages()) {
      search.description += fmt::format("    {}{}\n", package.path, Remark(package));
      if (!package.fault.empty()) {
        warnings.push_back(package.fault);
        search.Skip(package.fault, {});
      }
      for (const LibraryFile& file : package.libraries) {
        if (file.is_parser_plugin && use == PackageUse::kRun &&
            !by_stamp_.contains(FileStamp(file.path)))
          continue;
        const Result<std::string> library = Add(package, file);
        if (library.ok()) {
          search.Append(*library);
          continue;
        }
        warnings.push_back(fmt::format("cannot load {}: {}", file.path, library.status().cause()));
        search.Skip(warnings.back(), file);
      }
    }
    Status skipped_parser = search.first_skipped_parser;
    Install(std::move(search));
    for (const CatalogEntry* entry : ListCatalog()) {
      llvm::append_range(warnings, entry->clashes);
      // A compiled model may declare the operator itself.
      if (use == PackageUse::kRun || entry->is_declared) continue;
      if (resolver.FindPythonForm(entry->def.name) != nullptr) continue;
      if (!entry->failure.ok()) {
        warnings.emplace_back(entry->failure.cause());
        continue;
      }
      warnings.push_back(fmt::format("{} implements {}, but no library declares it with REG_OP",
                                     entry->def.library, entry->def.name));
    }
    if (use == PackageUse::kCompile) {
      for (std::string& clash : ParserPluginClashes()) warnings.push_back(std::move(clash));
    }
    for (const std::string& warning : warnings) {
      if (warned_.insert(warning).second) Warn(warning);
    }
    return skipped_parser;
  }

  Status Name(const std::string& path) {
    const std::lock_guard lock(mutex_);
    const PackageFolder package = FindPackageAt(path);
    if (!package.fault.empty()) {
      return Error(Code::kIo, "{}", package.fault).At(path).Fix("make the folder readable");
    }
    if (package.libraries.empty()) {
      return Error(Code::kNotFound, "{}",
                   package.exists ? "the folder has no libraries" : "no such file or folder")
          .At(path)
          .Fix("name a .so file, or a package with " + DescribePackageLayout());
    }
    std::error_code error;
    const bool is_file = std::filesystem::is_regular_file(path, error);
    NamedPackage named{is_file ? package.libraries[0].path : package.path};
    for (const LibraryFile& file : package.libraries) {
      ASSIGN_OR_RETURN(named.libraries.emplace_back(), AddOnce(package, file));
    }
    std::erase_if(named_, [&](const NamedPackage& other) { return other.path == named.path; });
    named_.insert(named_.begin(), std::move(named));
    return OkStatus();
  }

 private:
  struct NamedPackage {
    std::string path;
    std::vector<std::string> libraries;
  };
  struct NamedLibrary {
    std::string name;
    size_t digest = 0;
  };

  static std::string Remark(const PackageFolder& package) {
    if (!package.libraries.empty() || !package.fault.empty()) return "";
    if (!package.exists) return " (no such folder)";
    return fmt::format(" (no libraries: a package has {})", DescribePackageLayout());
  }

  Result<std::string> Add(const PackageFolder& package, const LibraryFile& file) {
    const std::string stamp = FileStamp(file.path);
    if (const auto known = by_stamp_.find(stamp); known != by_stamp_.end()) return known->second;
    Isolation isolation = isolation_;
    std::vector<std::unique_ptr<CodeFile>> copies;
    ASSIGN_OR_RETURN(const Isolation::Library library,
                     isolation.Prepare(file.path, package.path, copies));
    ASSIGN_OR_RETURN(void* const handle,
                     OpenAs(library.path, library.name, library.is_for_onnxruntime));
    isolation_ = std::move(isolation);
    // A file that was only touched has a new stamp, but the linker knows it.
    const auto [entry, is_new] = by_handle_.emplace(handle, library.name);
    if (is_new) Record(library.name, package, file);
    return by_stamp_[stamp] = entry->second;
  }

  // The caller may hold functions and models of the first build, so a second is not loaded beside
  // it.
  Result<std::string> AddOnce(const PackageFolder& package, const LibraryFile& file) {
    ASSIGN_OR_RETURN(const MappedFile image, MappedFile::Open(file.path));
    const size_t digest = std::hash<std::string_view>()(image.bytes());
    if (const auto known = named_libraries_.find(file.path); known != named_libraries_.end()) {
      if (known->second.digest == digest) return known->second.name;
      return Error(Code::kPlugin, "the file has changed since this process loaded it")
          .At(file.path)
          .Fix("restart the process (in a notebook, the kernel): a library cannot be unloaded");
    }
    const Result<std::string> name = Add(package, file);
    RETURN_IF_ERROR(name.status().At(file.path).Fix(
        "build it as a shared library for this machine, and make what it links to findable"));
    named_libraries_[file.path] = {*name, digest};
    return *name;
  }

  static void Record(const std::string& name, const PackageFolder& package,
                     const LibraryFile& file) {
    using std::filesystem::path;
    const std::lock_guard lock(Shared().mutex);
    Shared().labels[name] = path(package.path).filename() / path(file.path).filename();
    Shared().files[name] = {name, file.path, package.path, FileStamp(file.path)};
  }

  void Install(Search search) {
    const std::lock_guard lock(Shared().mutex);
    if (search.description != Shared().latest.description) warned_.clear();
    Shared().latest = std::move(search);
  }

  ForkSafe<std::mutex> mutex_;
  Isolation isolation_;
  // The names that the loaded libraries' registrations carry.
  std::map<std::string, std::string> by_stamp_;
  std::map<void*, std::string> by_handle_;
  std::set<std::string> warned_;                         // since the search last changed
  std::vector<NamedPackage> named_;                      // best first
  std::map<std::string, NamedLibrary> named_libraries_;  // by path
};

Loader& TheLoader() {
  static auto* const loader = new Loader;
  return *loader;
}

}  // namespace

Status LoadPackages(PackageUse use, const Resolver& resolver) {
  const Status skipped_parser = TheLoader().Load(use, resolver);
  return use == PackageUse::kCompile ? skipped_parser.At("operator packages") : OkStatus();
}

void SurveyPackages(const Resolver& resolver) {
  (void)TheLoader().Load(PackageUse::kCompile, resolver);
}

Status CheckNoneSkippedAbove(std::string_view library) {
  const std::lock_guard lock(Shared().mutex);
  const Search& search = Shared().latest;
  const auto rank = search.ranks.find(library);
  if (search.first_skipped.ok() || rank == search.ranks.end()) return search.first_skipped;
  // The libraries of one folder share an operator's kernels by device, and rank alike.
  const bool is_safe =
      rank->second < search.skipped_rank || FolderOf(library) == search.skipped_folder;
  return is_safe ? OkStatus() : search.first_skipped;
}

Status LoadPackageAt(const std::string& path) {
  RETURN_IF_ERROR(TheLoader().Name(path));
  SurveyPackages();
  return OkStatus();
}

Status LoadUnranked(const std::string& path, const std::string& name, std::string_view image) {
  RETURN_IF_ERROR(OpenAs(path, name, IsForOnnxRuntime(image)).status());
  const std::lock_guard lock(Shared().mutex);
  Shared().labels[name] = name;
  return OkStatus();
}

std::vector<LibraryInUse> LibrariesInUse() {
  const std::lock_guard lock(Shared().mutex);
  std::vector<LibraryInUse> libraries(Shared().latest.ranks.size());
  for (const auto& [name, rank] : Shared().latest.ranks) libraries[rank] = Shared().files.at(name);
  return libraries;
}

std::string FileStamp(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return "";
  return fmt::format("{} {} {} {}.{}", info.st_dev, info.st_ino, info.st_size, info.st_mtim.tv_sec,
                     info.st_mtim.tv_nsec);
}

std::string LoadingLibrary() { return loading_library == nullptr ? "" : *loading_library; }

std::optional<int> LibraryRank(std::string_view library) {
  if (library.empty()) return std::numeric_limits<int>::max();
  const std::lock_guard lock(Shared().mutex);
  const auto rank = Shared().latest.ranks.find(library);
  if (rank == Shared().latest.ranks.end()) return std::nullopt;
  return rank->second;
}

std::string DescribePackageSearch() {
  const std::lock_guard lock(Shared().mutex);
  const std::string& folders = Shared().latest.description;
  if (folders.empty()) return "  folders searched: none, since ASCEND_CUSTOM_OPP_PATH is not set";
  return "  folders searched:\n" + folders.substr(0, folders.size() - 1);
}

std::string PackageLabel(std::string_view library) {
  const std::lock_guard lock(Shared().mutex);
  const auto label = Shared().labels.find(library);
  return label == Shared().labels.end() ? "the application" : label->second;
}

}  // namespace openatc
