#include "plugin/elf_file.h"

namespace openatc {

ElfFile::ElfFile(std::string_view image) : elf_(nullptr, elf_end) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  // libelf writes only when it is asked to, and takes a null descriptor for one that has nothing.
  elf_.reset(elf_memory(const_cast<char*>(image.data()), image.size()));
}

std::optional<GElf_Ehdr> ElfFile::Header() const {
  GElf_Ehdr header;
  return gelf_getehdr(elf_.get(), &header) != nullptr ? std::optional(header) : std::nullopt;
}

std::optional<std::vector<GElf_Phdr>> ElfFile::Segments() const {
  const std::optional<GElf_Ehdr> header = Header();
  size_t size = 0;
  if (!header || elf_rawfile(elf_.get(), &size) == nullptr) return std::nullopt;
  std::vector<GElf_Phdr> segments(header->e_phnum);
  for (int i = 0; GElf_Phdr & segment : segments) {
    if (gelf_getphdr(elf_.get(), i++, &segment) == nullptr || segment.p_offset > size ||
        segment.p_filesz > size - segment.p_offset) {
      return std::nullopt;
    }
  }
  return segments;
}

Elf_Data* ElfFile::Chunk(uint64_t offset, uint64_t size, Elf_Type type) const {
  return elf_getdata_rawchunk(elf_.get(), static_cast<int64_t>(offset), size, type);
}

std::vector<ElfFile::Symbol> ElfFile::DynamicSymbols() const {
  std::vector<Symbol> symbols;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    GElf_Shdr table;
    if (gelf_getshdr(section, &table) == nullptr || table.sh_type != SHT_DYNSYM) continue;
    Elf_Data* entries = elf_getdata(section, nullptr);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(entries, i, &entry) != nullptr; ++i) {
      const char* name = elf_strptr(elf_.get(), table.sh_link, entry.st_name);
      symbols.push_back({name != nullptr ? name : "", entry, table.sh_offset + i * sizeof(entry)});
    }
  }
  return symbols;
}

}  // namespace openatc
