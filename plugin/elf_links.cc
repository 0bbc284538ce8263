#include "plugin/elf_links.h"

#include <dlfcn.h>
#include <elf.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "plugin/shared_object.h"

namespace openatc {
namespace {

Status Malformed() { return Error(Code::kCorruptFile, "it is not a whole shared library"); }

bool IsSearchPath(const Elf64_Dyn& entry) {
  return entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
}

std::vector<std::string> SplitSearchPath(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> folders;
  llvm::SplitString(text, folders, ":");
  return {folders.begin(), folders.end()};
}

struct DynamicTable {
  static Result<DynamicTable> Of(std::string_view image) {
    const auto header = ReadAt<Elf64_Ehdr>(image, 0);
    if (!header || !image.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64) {
      return Malformed();
    }
    DynamicTable table{image, *header};
    for (uint64_t i = 0; i < header->e_phnum; ++i) {
      const auto segment = ReadAt<Elf64_Phdr>(image, header->e_phoff + i * sizeof(Elf64_Phdr));
      if (!segment) return Malformed();
      table.segments.push_back(*segment);
      if (segment->p_type == PT_DYNAMIC) table.offset = segment->p_offset;
    }
    if (table.offset == 0) return Malformed();
    for (uint64_t at = table.offset;; at += sizeof(Elf64_Dyn)) {
      const auto entry = ReadAt<Elf64_Dyn>(image, at);
      if (!entry) return Malformed();
      if (entry->d_tag == DT_NULL) return table;
      table.entries.push_back(*entry);
      if (entry->d_tag == DT_STRTAB) table.strings_address = entry->d_un.d_ptr;
    }
  }

  Result<uint64_t> OffsetOf(uint64_t address) const {
    for (const Elf64_Phdr& segment : segments) {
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
  Elf64_Ehdr header;
  std::vector<Elf64_Phdr> segments;
  uint64_t offset = 0;  // of the entries
  std::vector<Elf64_Dyn> entries;
  uint64_t strings_address = 0;
};

// The string table has no room, so the new names go into one more segment at the end, where an
// index into the table can still reach them. The longer list of segments goes there too.
class Relinker {
 public:
  Relinker(const DynamicTable& table, const std::map<std::string, std::string>& renamed)
      : table_(table), renamed_(renamed), image_(table.image) {
    for (const Elf64_Phdr& segment : table.segments) {
      if (segment.p_type != PT_LOAD) continue;
      address_ = std::max(address_, llvm::alignTo(segment.p_vaddr + segment.p_memsz, page_));
    }
  }

  Result<std::string> Run(const std::string& path) {
    uint64_t at = table_.offset;
    for (Elf64_Dyn entry : table_.entries) {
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
      WriteAt(image_, at, entry);
      at += sizeof(Elf64_Dyn);
    }
    AppendSegment();
    return std::move(image_);
  }

 private:
  uint64_t list_bytes() const { return (table_.segments.size() + 1) * sizeof(Elf64_Phdr); }

  uint64_t AddString(const std::string& text) {
    const uint64_t index = address_ + list_bytes() + strings_.size() - table_.strings_address;
    strings_.append(text).push_back('\0');
    return index;
  }

  Result<uint64_t> Rename(uint64_t index) {
    ASSIGN_OR_RETURN(const std::string name, table_.StringAt(index));
    const auto found = renamed_.find(name);
    return found == renamed_.end() ? index : AddString(found->second);
  }

  Result<uint64_t> KeepAbsoluteFolders(uint64_t index) {
    ASSIGN_OR_RETURN(const std::string text, table_.StringAt(index));
    std::vector<std::string> folders = SplitSearchPath(text);
    std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
    return AddString(llvm::join(folders, ":"));
  }

  // Versioned symbols name their library a second time.
  Status RenameVersionProviders(uint64_t address) {
    ASSIGN_OR_RETURN(uint64_t at, table_.OffsetOf(address));
    while (auto need = ReadAt<Elf64_Verneed>(table_.image, at)) {
      ASSIGN_OR_RETURN(need->vn_file, Rename(need->vn_file));
      WriteAt(image_, at, *need);
      if (need->vn_next == 0) return OkStatus();
      at += need->vn_next;
    }
    return Malformed();
  }

  void AppendSegment() {
    const uint64_t offset = llvm::alignTo(image_.size(), page_);
    const auto spanning = [&](uint32_t type, uint64_t size, uint64_t alignment) {
      return Elf64_Phdr{type, PF_R, offset, address_, address_, size, size, alignment};
    };
    std::vector<Elf64_Phdr> segments = table_.segments;
    for (Elf64_Phdr& segment : segments) {
      if (segment.p_type == PT_PHDR) segment = spanning(PT_PHDR, list_bytes(), segment.p_align);
    }
    segments.push_back(spanning(PT_LOAD, list_bytes() + strings_.size(), page_));
    image_.resize(offset);
    image_.append(reinterpret_cast<const char*>(segments.data()), list_bytes()).append(strings_);
    Elf64_Ehdr header = table_.header;
    header.e_phoff = offset;
    ++header.e_phnum;
    WriteAt(image_, 0, header);
  }

  const DynamicTable& table_;
  const std::map<std::string, std::string>& renamed_;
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
  const auto header = ReadAt<Elf64_Ehdr>(image, 0);
  if (!header || !image.starts_with(ELFMAG)) return "no known architecture";
  for (const auto& [machine, name] : kNames) {
    if (machine == header->e_machine) return name;
  }
  return fmt::format("ELF machine {}", header->e_machine);
}

std::string OwnArchitecture() {
  static const char in_this_library = 0;
  Dl_info library{};
  CHECK_THAT(dladdr(&in_this_library, &library) != 0);
  return ArchitectureOf({static_cast<const char*>(library.dli_fbase), sizeof(Elf64_Ehdr)});
}

Result<ElfLinks> ReadLinks(std::string_view image) {
  ASSIGN_OR_RETURN(const DynamicTable table, DynamicTable::Of(image));
  ElfLinks links;
  for (const Elf64_Dyn& entry : table.entries) {
    if (entry.d_tag != DT_NEEDED && !IsSearchPath(entry)) continue;
    ASSIGN_OR_RETURN(std::string text, table.StringAt(entry.d_un.d_val));
    if (IsSearchPath(entry)) {
      links.search_path = SplitSearchPath(text);
    } else {
      links.needed.push_back(std::move(text));
    }
  }
  return links;
}

Result<std::string> Relink(std::string_view image, const std::string& path,
                           const std::map<std::string, std::string>& renamed) {
  ASSIGN_OR_RETURN(const DynamicTable table, DynamicTable::Of(image));
  return Relinker(table, renamed).Run(path);
}

}  // namespace openatc
