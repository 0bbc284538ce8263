#include "runtime/embedded_libraries.h"

#include <map>
#include <mutex>
#include <utility>

#include "base/quote.h"
#include "om/checksum.h"
#include "openatc/fork_safe.h"
#include "plugin/code_file.h"
#include "plugin/config_files.h"
#include "plugin/elf_links.h"
#include "plugin/packages.h"
#include "plugin/shared_object.h"

namespace openatc {
namespace {

using Kind = EmbeddedFile::Kind;
using Names = std::vector<std::string>;

std::string PlaceOf(const EmbeddedFile& file) { return "embedded library " + Quote(file.path); }

Status CheckLibrary(const EmbeddedFile& file) {
  const std::string architecture = ArchitectureOf(file.content);
  if (architecture == OwnArchitecture()) return CheckInterfaceVersion(file.content);
  return Unsupported("it is code for {}, and this machine is {}", architecture, OwnArchitecture())
      .Fix(
          "compile the model on a machine like this one; or install the package here, and load "
          "the model without trusting its code");
}

// The linker knows libraries by their names, and would hand one build of a dependency to every
// package that asks for that name. So each asks for the very file that it came with.
Status Fill(const CodeFile& target, const EmbeddedFile& file,
            ArrayRef<std::unique_ptr<CodeFile>> all) {
  std::map<std::string, std::string> renamed;
  for (const auto& [name, index] : file.links) {
    if (all[index] != nullptr) renamed[name] = all[index]->path();
  }
  ASSIGN_OR_RETURN(const std::string image, Relink(file.content, target.path(), renamed));
  return target.Append(image);
}

std::vector<ConfigFile> ConfigsOf(const EmbeddedFile& library, ArrayRef<EmbeddedFile> files) {
  std::vector<ConfigFile> configs;
  for (const auto& [name, index] : library.links) {
    const EmbeddedFile& file = files[index];
    if (file.kind == Kind::kConfig) configs.push_back({file.path, std::string(file.content)});
  }
  return configs;
}

// The names that the libraries' registrations carry, best first.
Result<Names> Open(ArrayRef<EmbeddedFile> files, uint64_t serial) {
  std::vector<std::unique_ptr<CodeFile>> targets(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].kind == Kind::kConfig) continue;
    RETURN_IF_ERROR(CheckLibrary(files[i]).At(PlaceOf(files[i])));
    ASSIGN_OR_RETURN(targets[i], CodeFile::Create());
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (targets[i]) RETURN_IF_ERROR(Fill(*targets[i], files[i], targets).At(PlaceOf(files[i])));
  }
  Names names;
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].kind != Kind::kOperators) continue;
    names.push_back(fmt::format("embedded-{}/{}", serial, files[i].path));
    SetConfigFiles(names.back(), ConfigsOf(files[i], files));
    RETURN_IF_ERROR(
        LoadUnranked(targets[i]->path(), names.back(), files[i].content).At(PlaceOf(files[i])));
  }
  return names;
}

std::string IdentityOf(ArrayRef<EmbeddedFile> files) {
  std::string text;
  for (const EmbeddedFile& file : files) {
    text += fmt::format("\n{} {} {} {}", static_cast<int>(file.kind), Quote(file.path),
                        file.content.size(), Hash(file.content));
    for (const auto& [name, index] : file.links) text += fmt::format(" {} {}", Quote(name), index);
  }
  return text;
}

Result<Names> OpenOnce(ArrayRef<EmbeddedFile> files) {
  struct Opened {
    ForkSafe<std::mutex> mutex;
    std::map<std::string, Names> by_identity;
    uint64_t attempts = 0;  // a failed one may have left registrations
  };
  static auto* const opened = new Opened;
  const std::string identity = IdentityOf(files);
  const std::lock_guard lock(opened->mutex);
  const auto known = opened->by_identity.find(identity);
  if (known != opened->by_identity.end()) return known->second;
  ASSIGN_OR_RETURN(const Names names, Open(files, ++opened->attempts));
  return opened->by_identity[identity] = names;
}

}  // namespace

Status LoadEmbeddedOperators(const Program& program, Resolver& resolver) {
  const Result<Names> libraries = OpenOnce(program.embedded.files);
  RETURN_IF_ERROR(libraries.status().Fix(
      "install what `omtool info` lists as not carried, or compile the model again on a system "
      "that is no newer than this one"));
  resolver.own_libraries = *libraries;
  for (const CustomOpRecord& record : program.custom_ops) {
    if (record.is_embedded && resolver.FindOwn(record.name) == nullptr) {
      return Error(Code::kPlugin, "the embedded libraries registered no kernel for it")
          .At("custom operator " + Quote(record.name))
          .Fix("register it as its library loads, without other files of the package");
    }
  }
  return OkStatus();
}

}  // namespace openatc
