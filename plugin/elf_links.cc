#include "plugin/elf_links.h"

#include <dlfcn.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "plugin/elf_file.h"
#include "plugin/shared_object.h"

namespace openatc {
namespace {

Status Malformed() { return Error(Code::kCorruptFile, "it is not a whole shared library"); }

bool IsSearchPath(const GElf_Dyn& entry) {
  return entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
}

std::vector<std::string> SplitSearchPath(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> folders;
  llvm::SplitString(text, folders, ":");
  return {folders.begin(), folders.end()};
}

std::string WithOrigin(const std::string& folder, const std::filesystem::path& origin) {
  llvm::StringRef rest = folder;
  const bool is_relative = rest.consume_front("$ORIGIN") || rest.consume_front("${ORIGIN}");
  return is_relative && !origin.empty() ? origin.native() + rest.str() : folder;
}

// Wheels add a hash to the name.
bool IsOnnxRuntime(std::string_view name) {
  return name.starts_with("libonnxruntime.so") || name.starts_with("libonnxruntime-");
}

Dl_info OwnLibrary() {
  static const char in_this_library = 0;
  Dl_info library{};
  CHECK_THAT(dladdr(&in_this_library, &library) != 0);
  return library;
}

// Found through the segments, as the linker finds it: a library need not have sections.
struct DynamicTable {
  static Result<DynamicTable> Of(std::string_view image) {
    DynamicTable table{image, ElfFile(image)};
    const auto segments = table.file.Segments();
    if (!table.file.is_elf64() || !segments) return Malformed();
    table.segments = *segments;
    for (const GElf_Phdr& segment : table.segments) {
      if (segment.p_type != PT_DYNAMIC) continue;
      table.offset = segment.p_offset;
      Elf_Data* entries = table.file.Chunk(segment.p_offset, segment.p_filesz, ELF_T_DYN);
      GElf_Dyn entry;
      for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr; ++i) {
        if (entry.d_tag == DT_NULL) return table;
        if (entry.d_tag == DT_STRTAB) table.strings_address = entry.d_un.d_ptr;
        table.entries.push_back(entry);
      }
      break;
    }
    return Malformed();
  }

  Result<uint64_t> OffsetOf(uint64_t address) const {
    for (const GElf_Phdr& segment : segments) {
      if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
        return segment.p_offset + (address - segment.p_vaddr);
      }
    }
    return Malformed();
  }

  Result<std::string> StringAt(uint64_t index) const {
    ASSIGN_OR_RETURN(const uint64_t start, OffsetOf(strings_address + index));
    const size_t end = image.find('\0', start);
    if (end == std::string_view::npos) return Malformed();
    return std::string(image.substr(start, end - start));
  }

  std::string_view image;
  ElfFile file;
  std::vector<GElf_Phdr> segments;
  uint64_t offset = 0;  // of the entries
  std::vector<GElf_Dyn> entries;
  uint64_t strings_address = 0;
};

// The string table has no room, so the new names go into one more segment at the end, where an
// index into the table can still reach them. The longer list of segments goes there too.
class Relinker {
 public:
  Relinker(const DynamicTable& table, const std::map<std::string, std::string>& renamed,
           const std::filesystem::path& origin)
      : table_(table), renamed_(renamed), origin_(origin), image_(table.image) {
    for (const GElf_Phdr& segment : table.segments) {
      if (segment.p_type != PT_LOAD) continue;
      address_ = std::max(address_, llvm::alignTo(segment.p_vaddr + segment.p_memsz, page_));
    }
  }

  Result<std::string> Run(const std::string& path) {
    uint64_t at = table_.offset;
    for (GElf_Dyn entry : table_.entries) {
      uint64_t& value = entry.d_un.d_val;
      if (entry.d_tag == DT_SONAME) {
        value = AddString(path);
      } else if (entry.d_tag == DT_NEEDED) {
        ASSIGN_OR_RETURN(value, Rename(value));
      } else if (entry.d_tag == DT_VERNEED) {
        RETURN_IF_ERROR(RenameVersionProviders(value));
      } else if (IsSearchPath(entry)) {
        ASSIGN_OR_RETURN(value, KeepAbsoluteFolders(value));
      }
      Write(at, entry);
      at += sizeof(GElf_Dyn);
    }
    MakeStaticsPrivate();
    if (is_for_onnxruntime_) RenameImport("OrtGetApiBase", "openatc_onnxruntime_api_base");
    AppendSegment();
    return std::move(image_);
  }

 private:
  uint64_t list_bytes() const { return (table_.segments.size() + 1) * sizeof(GElf_Phdr); }

  // Over a record that was read from there.
  template <typename T>
  void Write(uint64_t offset, const T& record) {
    std::memcpy(image_.data() + offset, &record, sizeof(record));
  }

  uint64_t AddString(const std::string& text) {
    const uint64_t index = address_ + list_bytes() + strings_.size() - table_.strings_address;
    strings_.append(text).push_back('\0');
    return index;
  }

  Result<uint64_t> Rename(uint64_t index) {
    ASSIGN_OR_RETURN(const std::string name, table_.StringAt(index));
    if (is_for_onnxruntime_ && IsOnnxRuntime(name)) return AddString(OwnLibrary().dli_fname);
    const auto found = renamed_.find(name);
    return found == renamed_.end() ? index : AddString(found->second);
  }

  Result<uint64_t> KeepAbsoluteFolders(uint64_t index) {
    ASSIGN_OR_RETURN(const std::string text, table_.StringAt(index));
    std::vector<std::string> folders = SplitSearchPath(text);
    for (std::string& folder : folders) folder = WithOrigin(folder, origin_);
    std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
    return AddString(llvm::join(folders, ":"));
  }

  // Versioned symbols name their library a second time.
  Status RenameVersionProviders(uint64_t address) {
    ASSIGN_OR_RETURN(uint64_t at, table_.OffsetOf(address));
    GElf_Verneed need;
    while (gelf_getverneed(table_.file.Chunk(at, sizeof(need), ELF_T_VNEED), 0, &need) != nullptr) {
      ASSIGN_OR_RETURN(const std::string provider, table_.StringAt(need.vn_file));
      if (is_for_onnxruntime_ && IsOnnxRuntime(provider)) {
        RETURN_IF_ERROR(AskForOwnVersion(at + need.vn_aux));
      }
      ASSIGN_OR_RETURN(need.vn_file, Rename(need.vn_file));
      Write(at, need);
      if (need.vn_next == 0) return OkStatus();
      at += need.vn_next;
    }
    return Malformed();
  }

  // ONNX Runtime gives all its symbols one version.
  Status AskForOwnVersion(uint64_t at) {
    constexpr const char* kVersion = "OPENATC_1";  // of cmake/exports.map
    GElf_Vernaux version;
    if (at + sizeof(version) > table_.image.size()) return Malformed();
    std::memcpy(&version, table_.image.data() + at, sizeof(version));
    version.vna_name = AddString(kVersion);
    version.vna_hash = elf_hash(kVersion);
    Write(at, version);
    return OkStatus();
  }

  // Under its own name, the symbol could bind to a real ONNX Runtime, and ours could shadow that.
  void RenameImport(std::string_view from, const std::string& to) {
    for (ElfFile::Symbol symbol : table_.file.DynamicSymbols()) {
      if (symbol.name != from || symbol.entry.st_shndx != SHN_UNDEF) continue;
      symbol.entry.st_name = AddString(to);
      Write(symbol.offset, symbol.entry);
    }
  }

  // As -fno-gnu-unique would have done.
  void MakeStaticsPrivate() {
    for (ElfFile::Symbol symbol : table_.file.DynamicSymbols()) {
      if (!symbol.is_process_wide()) continue;
      symbol.entry.st_info = GELF_ST_INFO(STB_WEAK, GELF_ST_TYPE(symbol.entry.st_info));
      Write(symbol.offset, symbol.entry);
    }
  }

  void AppendSegment() {
    const uint64_t offset = llvm::alignTo(image_.size(), page_);
    const auto spanning = [&](uint32_t type, uint64_t size, uint64_t alignment) {
      return GElf_Phdr{type, PF_R, offset, address_, address_, size, size, alignment};
    };
    std::vector<GElf_Phdr> segments = table_.segments;
    for (GElf_Phdr& segment : segments) {
      if (segment.p_type == PT_PHDR) segment = spanning(PT_PHDR, list_bytes(), segment.p_align);
    }
    segments.push_back(spanning(PT_LOAD, list_bytes() + strings_.size(), page_));
    image_.resize(offset);
    image_.append(reinterpret_cast<const char*>(segments.data()), list_bytes()).append(strings_);
    GElf_Ehdr header = table_.file.Header().value_or(GElf_Ehdr());
    header.e_phoff = offset;
    ++header.e_phnum;
    Write(0, header);
  }

  const DynamicTable& table_;
  const std::map<std::string, std::string>& renamed_;
  const std::filesystem::path& origin_;
  const bool is_for_onnxruntime_ = IsForOnnxRuntime(table_.image);
  const uint64_t page_ = sysconf(_SC_PAGESIZE);
  std::string image_;
  uint64_t address_ = 0;  // of the new segment
  std::string strings_;
};

}  // namespace

std::string ArchitectureOf(std::string_view image) {
  constexpr std::pair<uint16_t, const char*> kNames[] = {
      {EM_X86_64, "x86_64"}, {EM_AARCH64, "aarch64"}, {EM_RISCV, "riscv64"},
      {EM_PPC64, "ppc64le"}, {EM_386, "i686"},        {EM_ARM, "arm"}};
  const auto header = ElfFile(image).Header();
  if (!header) return "no known architecture";
  for (const auto& [machine, name] : kNames) {
    if (machine == header->e_machine) return name;
  }
  return fmt::format("ELF machine {}", header->e_machine);
}

std::string OwnArchitecture() {
  return ArchitectureOf({static_cast<const char*>(OwnLibrary().dli_fbase), sizeof(GElf_Ehdr)});
}

bool ComesWithTheRuntime(std::string_view name) {
  constexpr std::string_view kStems[] = {"libopenatc", "libc",     "libm",      "libdl",
                                         "librt",      "libgcc_s", "libstdc++", "libpthread"};
  // A sanitizer's library has to be in the process from its start.
  return name.starts_with("ld-linux") || name.starts_with("libclang_rt.") ||
         llvm::is_contained(kStems, name.substr(0, name.find(".so")));
}

std::filesystem::path ElfLinks::Find(const std::string& name,
                                     const std::filesystem::path& origin) const {
  for (const std::string& folder : search_path) {
    std::error_code error;
    // Only the folder is resolved: the file itself may be a link that leads elsewhere.
    const std::filesystem::path real =
        std::filesystem::canonical(WithOrigin(folder, origin), error);
    if (!error && std::filesystem::is_regular_file(real / name, error)) return real / name;
  }
  return {};
}

Result<ElfLinks> ReadLinks(std::string_view image) {
  ASSIGN_OR_RETURN(const DynamicTable table, DynamicTable::Of(image));
  ElfLinks links;
  for (const GElf_Dyn& entry : table.entries) {
    if (entry.d_tag != DT_NEEDED && !IsSearchPath(entry)) continue;
    ASSIGN_OR_RETURN(std::string text, table.StringAt(entry.d_un.d_val));
    if (IsSearchPath(entry)) {
      links.search_path = SplitSearchPath(text);
    } else if (!IsOnnxRuntime(text) || !IsForOnnxRuntime(image)) {
      links.needed.push_back(std::move(text));
    }
  }
  return links;
}

Result<std::string> Relink(std::string_view image, const std::string& path,
                           const std::map<std::string, std::string>& renamed,
                           const std::filesystem::path& origin) {
  ASSIGN_OR_RETURN(const DynamicTable table, DynamicTable::Of(image));
  return Relinker(table, renamed, origin).Run(path);
}

}  // namespace openatc
