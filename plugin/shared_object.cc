#include "plugin/shared_object.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <elf.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <optional>

#include "base/file_kind.h"
#include "openatc/fork_safe.h"
#include "openatc/interface_version.h"

namespace openatc {
namespace {

// Notes are aligned to four bytes, and ours has a fixed head, so a scan finds every one.
uint32_t NewestVersionIn(std::string_view notes) {
  uint32_t newest = 0;
  for (uint64_t at = 0; const auto note = ReadAt<OpenAtcInterfaceNote>(notes, at); at += 4) {
    if (std::memcmp(&*note, &kOpenAtcInterfaceNote, offsetof(OpenAtcInterfaceNote, version)) == 0) {
      newest = std::max(newest, note->version);
    }
  }
  return newest;
}

// Those of the standard library and of our headers are alike everywhere.
bool IsFromCommonHeader(llvm::StringRef symbol) {
  const llvm::StringRef scope = symbol.ltrim("_ZGVNKTH");
  constexpr std::string_view kScopes[] = {"S",     "9__gnu_cxx", "7openatc", "2ge",   "4gert",
                                          "4domi", "5aicpu",     "5hobot",   "4dnnl", "3fmt"};
  return llvm::any_of(
      kScopes, [&](std::string_view name) { return std::string_view(scope).starts_with(name); });
}

// Their names, by their offsets in the file.
std::map<uint64_t, std::string> UniqueSymbols(std::string_view image) {
  const auto header = ReadAt<Elf64_Ehdr>(image, 0);
  const auto section = [&](uint64_t index) {
    return ReadAt<Elf64_Shdr>(image, header->e_shoff + index * sizeof(Elf64_Shdr));
  };
  std::map<uint64_t, std::string> names;
  for (uint64_t i = 0; header && i < header->e_shnum; ++i) {
    const auto table = section(i);
    const auto text =
        table && table->sh_type == SHT_DYNSYM ? section(table->sh_link) : std::nullopt;
    for (uint64_t at = 0; text && at < table->sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = ReadAt<Elf64_Sym>(image, table->sh_offset + at);
      if (!symbol) break;
      if (ELF64_ST_BIND(symbol->st_info) != STB_GNU_UNIQUE) continue;
      const llvm::StringRef name =
          llvm::StringRef(image).substr(text->sh_offset + symbol->st_name).split('\0').first;
      names[table->sh_offset + at] = name.str();
    }
  }
  return names;
}

}  // namespace

std::string RespellPath(std::string_view path, uint64_t serial) {
  const size_t file = path.rfind('/') + 1;
  std::string spelling(path.substr(0, file));
  for (; serial != 0; serial /= 2) spelling += serial % 2 == 1 ? "./" : "/";
  return spelling.append(path.substr(file));
}

Result<void*> OpenSharedObject(const std::string& path) {
  // A child must not inherit a library that is half loaded.
  const ForkDelay delay;
  // No exception passes through dlopen: a static initialiser that throws ends the process.
  if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
  std::string_view reason = dlerror();
  if (reason.starts_with(path + ": ")) reason.remove_prefix(path.size() + 2);
  return Error(Code::kPlugin, "{}", reason);
}

Result<uint32_t> ReadInterfaceVersion(std::string_view image) {
  const auto header = ReadAt<Elf64_Ehdr>(image, 0);
  if (const std::optional<FileKind> kind = RecognizeFile(image); kind && kind->is_placeholder()) {
    return Error(Code::kCorruptFile, "it is {}; {}", kind->name, kind->remedy);
  }
  // The linker explains what is wrong with any other kind of file.
  if (!header || !image.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64) return 0U;
  uint32_t newest = 0;
  for (uint64_t i = 0; i < header->e_phnum; ++i) {
    const auto segment = ReadAt<Elf64_Phdr>(image, header->e_phoff + i * sizeof(Elf64_Phdr));
    if (!segment || segment->p_offset > image.size() ||
        segment->p_filesz > image.size() - segment->p_offset) {
      return Error(Code::kCorruptFile, "the file is cut short");
    }
    if (segment->p_type != PT_NOTE) continue;
    newest = std::max(newest, NewestVersionIn(image.substr(segment->p_offset, segment->p_filesz)));
  }
  return newest;
}

Status CheckInterfaceVersion(std::string_view image) {
  ASSIGN_OR_RETURN(const uint32_t version, ReadInterfaceVersion(image));
  if (version <= OPENATC_INTERFACE_VERSION) return OkStatus();
  return Unsupported(
      "it was built for plugin interface version {}, and this OpenATC has version {}; upgrade "
      "OpenATC, or rebuild the package against it",
      version, OPENATC_INTERFACE_VERSION);
}

std::vector<std::string> ProcessWideStatics(std::string_view image) {
  std::vector<std::string> names;
  for (auto& [offset, name] : UniqueSymbols(image)) {
    if (!IsFromCommonHeader(name)) names.push_back(std::move(name));
  }
  return names;
}

void MakeStaticsPrivate(std::string& image) {
  for (const auto& [offset, name] : UniqueSymbols(image)) {
    Elf64_Sym symbol = ReadAt<Elf64_Sym>(image, offset).value_or(Elf64_Sym());
    symbol.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info));
    WriteAt(image, offset, symbol);
  }
}

std::string Demangle(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : symbol;
}

}  // namespace openatc
