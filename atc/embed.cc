#include "atc/embed.h"

#include <dlfcn.h>
#include <link.h>
#include <llvm/ADT/STLExtras.h>

#include <filesystem>
#include <set>
#include <utility>

#include "base/file.h"
#include "base/log.h"
#include "plugin/catalog.h"
#include "plugin/config_files.h"
#include "plugin/elf_links.h"
#include "register/nodes/device_stream.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;
using Kind = EmbeddedFile::Kind;

// The library's own search path comes first, since this process may have loaded another package's
// file of that name. Empty if there is no such file.
fs::path FindDependency(const std::string& name, const ElfLinks& links, const fs::path& library) {
  if (fs::path own = links.Find(name, library.parent_path()); !own.empty()) return own;
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return {};
  link_map* map = nullptr;
  const fs::path path = dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
  dlclose(handle);
  std::error_code error;
  return fs::canonical(path.parent_path(), error) / path.filename();
}

// An operator of the model, and the devices that its nodes are on.
struct Usage {
  const OpDef* def = nullptr;
  std::set<std::string> devices;
};

void AddUsages(const Graph& graph, std::map<std::string, Usage>& by_name) {
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) AddUsages(*subgraph.graph, by_name);
    if (node.set() != OpSet::kCustom) continue;
    by_name[node.op()].def = node.def;
    by_name[node.op()].devices.emplace(DeviceOf(node));
  }
}

// The empty name is the application. The library of a device that no node is on stays behind.
std::set<std::string> LibrariesOf(const OpDef& def, const std::set<std::string>& devices) {
  std::set<std::string> libraries(def.rule_libraries.begin(), def.rule_libraries.end());
  libraries.insert(def.library);
  for (const KernelDef& kernel : def.kernels) {
    if (devices.contains(kernel.device)) libraries.insert(kernel.library);
  }
  return libraries;
}

std::string DescribeWithoutKernel(const OpDef& def) {
  if (def.place.empty()) return fmt::format("the layer {}, which no library implements", def.name);
  return fmt::format("the Python operator {}, of {}", def.name,
                     fs::path(def.library).filename().string());
}

// Gathers files by their paths, and numbers them at the end.
class Bundle {
 public:
  Status AddOperator(CustomOpRecord& record, const Usage& usage) {
    const CatalogEntry& entry = LookUpOperator(record.name);
    if (!entry.has_kernel()) {
      not_carried_.insert(DescribeWithoutKernel(*usage.def));
      return OkStatus();
    }
    record.is_embedded = !entry.def.library.empty();
    const std::set<std::string> needed = LibrariesOf(entry.def, usage.devices);
    if (needed.contains("")) {
      not_carried_.insert(fmt::format("{} of {}, which the application registers",
                                      record.is_embedded ? "a part" : "the kernel", record.name));
    }
    for (const LibraryInUse& library : in_use_) {
      if (needed.contains(library.name)) RETURN_IF_ERROR(AddLibrary(library.path, library.package));
    }
    return OkStatus();
  }

  EmbeddedCode Finish() {
    std::vector<std::string> order;
    for (const LibraryInUse& library : in_use_) {
      if (entries_.contains(library.path)) order.push_back(library.path);
    }
    for (const std::string& path : found_) {
      if (!llvm::is_contained(order, path)) order.push_back(path);
    }
    EmbeddedCode code{.not_carried = {not_carried_.begin(), not_carried_.end()}};
    for (const std::string& path : order) {
      Entry& entry = entries_.at(path);
      for (const auto& [name, target] : entry.links) {
        entry.file.links[name] = llvm::find(order, target) - order.begin();
      }
      code.files.push_back(std::move(entry.file));
    }
    return code;
  }

 private:
  struct Entry {
    EmbeddedFile file;
    std::map<std::string, std::string> links;  // to paths
  };

  // Two packages may have one name, and their folders must stay apart.
  std::string LabelOf(const fs::path& path, const fs::path& package) {
    std::vector<fs::path>& namesakes = packages_[package.filename()];
    const size_t index = llvm::find(namesakes, package) - namesakes.begin();
    if (index == namesakes.size()) namesakes.push_back(package);
    return fmt::format("{}{}/{}", package.filename().string(),
                       index == 0 ? "" : fmt::format("~{}", index + 1),
                       path.lexically_relative(package).string());
  }

  Entry& Add(Kind kind, const std::string& path, const fs::path& package, std::string content) {
    const auto owner = std::make_shared<const std::string>(std::move(content));
    found_.push_back(path);
    return entries_[path] = {{kind, LabelOf(path, package), *owner, owner}};
  }

  Status AddLibrary(const std::string& path, const fs::path& package) {
    if (entries_.contains(path)) return OkStatus();
    const auto loaded = llvm::find_if(in_use_, [&](const auto& one) { return one.path == path; });
    const bool has_operators = loaded != in_use_.end();
    ASSIGN_OR_RETURN(std::string image, ReadFile(path));
    if (has_operators && loaded->stamp != FileStamp(path)) {
      return Error(Code::kPlugin, "the file has changed since this process loaded it")
          .At(path)
          .Fix("compile in a new process");
    }
    Entry& entry =
        Add(has_operators ? Kind::kOperators : Kind::kDependency, path, package, std::move(image));
    ASSIGN_OR_RETURN(std::vector<ConfigFile> configs, ConfigFilesOf(path));
    for (ConfigFile& config : configs) {
      entry.links[fs::path(config.path).filename()] = config.path;
      if (entries_.contains(config.path)) continue;
      Add(Kind::kConfig, config.path, package, std::move(config.content));
    }
    return AddDependencies(entry, path, package);
  }

  Status AddDependencies(Entry& entry, const fs::path& path, const fs::path& package) {
    const Result<ElfLinks> links = ReadLinks(entry.file.content);
    RETURN_IF_ERROR(links.status().At(path.string()).Fix("build the package again"));
    for (const std::string& name : links->needed) {
      if (ComesWithTheRuntime(name)) continue;
      const fs::path file = FindDependency(name, *links, path);
      if (!file.string().starts_with((package / "").string())) {
        not_carried_.insert(
            fmt::format("the library {}, which {} links to", name, path.filename().string()));
        continue;
      }
      entry.links[name] = file;
      RETURN_IF_ERROR(AddLibrary(file, package));
    }
    return OkStatus();
  }

  const std::vector<LibraryInUse> in_use_ = LibrariesInUse();
  std::map<std::string, Entry> entries_;
  std::vector<std::string> found_;  // an order that does not depend on where packages lie
  std::map<std::string, std::vector<fs::path>> packages_;  // by name
  std::set<std::string> not_carried_;
};

}  // namespace

Status EmbedOperators(Program& program) {
  std::map<std::string, Usage> usages;
  AddUsages(*program.graph, usages);
  Bundle bundle;
  for (CustomOpRecord& record : program.custom_ops) {
    RETURN_IF_ERROR(bundle.AddOperator(record, usages[record.name]).At("--embed_opp"));
  }
  program.embedded = bundle.Finish();
  for (const std::string& what : program.embedded.not_carried) {
    Warn(fmt::format("--embed_opp cannot carry {}: provide it wherever the model runs", what));
  }
  return OkStatus();
}

}  // namespace openatc
