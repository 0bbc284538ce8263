#include "om/container.h"

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>

#include "base/file_kind.h"
#include "om/checksum.h"

namespace openatc {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are used as they are stored");

// The first byte is not text, and the line ending shows a transfer that converted it.
constexpr std::string_view kMagic("\x89OATC\r\n\0", 8);

enum SectionKind : uint64_t { kData, kProgram, kNumSections };

struct SectionEntry {
  uint64_t kind;
  uint64_t offset;
  uint64_t size;
  uint64_t checksum;
};

// The magic and the version keep their places in every version.
struct Header {
  std::array<char, kMagic.size()> magic;
  uint32_t version;
  uint32_t num_sections;
  uint64_t file_size;
  std::array<char, 32> reserved;
  std::array<SectionEntry, kNumSections> sections;
  uint64_t checksum;  // of all the above
};
static_assert(sizeof(Header) == 2 * kTensorAlignment, "the data section follows it, aligned");

uint64_t ChecksumOf(const Header& header) {
  return Hash({reinterpret_cast<const char*>(&header), offsetof(Header, checksum)});
}

Status DescribeForeignFile(std::string_view file) {
  constexpr std::string_view kWanted = "an OpenATC offline model";
  constexpr std::string_view kCompile = "atc --framework=5 --model=net.onnx --output=net";
  const std::string remedy = fmt::format("compile the source model: {}", kCompile);
  const std::optional<FileKind> kind = RecognizeFile(file);
  if (!kind) return Invalid("this is not {}: it does not start as one", kWanted).Fix(remedy);
  const Status error = kind->InsteadOf(kWanted);
  switch (kind->format) {
    case FileFormat::kOfflineModel:
      return Damaged("the file was altered, as by a transfer that converts line endings");
    case FileFormat::kLfsPointer:
      return Error(Code::kCorruptFile, "{}", error.cause()).Fix(error.fix());
    case FileFormat::kCannModel:
      return Unsupported("{}", error.cause()).Fix(remedy);
    case FileFormat::kOther:
      return error.Fix(
          kind->remedy.empty() ? remedy : fmt::format("{}, then run {}", kind->remedy, kCompile));
    default:
      return error.Fix(kind->remedy).Fix(remedy);
  }
}

Result<Header> ReadHeader(std::string_view file) {
  if (file.empty()) return Damaged("the file is empty");
  if (!kMagic.starts_with(file.substr(0, kMagic.size()))) return DescribeForeignFile(file);
  if (file.size() < sizeof(Header)) {
    return Damaged(
        fmt::format("the file is cut short: it has {} bytes, and its header alone has {}",
                    file.size(), sizeof(Header)));
  }
  Header header;
  std::memcpy(&header, file.data(), sizeof(Header));
  if (header.version > kFormatVersion) {
    return Unsupported("the file has format version {}, and this OpenATC reads up to version {}",
                       header.version, kFormatVersion)
        .Fix("upgrade OpenATC, or compile the model again with this version");
  }
  if (header.checksum != ChecksumOf(header)) {
    return Damaged("the file was altered: the checksum of its header does not match");
  }
  if (header.file_size != file.size()) {
    return Damaged(fmt::format("the file {}: it has {} bytes, and was written with {}",
                               file.size() < header.file_size ? "is cut short" : "was extended",
                               file.size(), header.file_size));
  }
  return header;
}

// The sections fill the file, so that a checksum covers every byte.
bool HasValidTable(const Header& header) {
  uint64_t end = sizeof(Header);
  for (uint64_t kind = 0; kind < kNumSections; ++kind) {
    const SectionEntry& entry = header.sections[kind];
    if (entry.kind != kind || entry.offset != end || entry.size > header.file_size - end) {
      return false;
    }
    end += entry.size;
  }
  return header.num_sections == kNumSections && end == header.file_size;
}

}  // namespace

Status Damaged(std::string_view cause) {
  return Status(Code::kCorruptFile, std::string(cause))
      .Fix("copy the file again, or compile the model again");
}

Result<Sections> OpenContainer(std::string_view file, const ReadOptions& options) {
  ASSIGN_OR_RETURN(const Header header, ReadHeader(file));
  if (!HasValidTable(header)) return Damaged("the section table does not fit the file");
  const SectionEntry& data = header.sections[kData];
  const SectionEntry& program = header.sections[kProgram];
  const Sections sections{.data = file.substr(data.offset, data.size),
                          .program = file.substr(program.offset, program.size)};
  if (SectionChecksum(sections.program, options.threads) != program.checksum) {
    return Damaged("the file was altered: the checksum of its program does not match");
  }
  if (options.verify_checksums &&
      SectionChecksum(sections.data, options.threads) != data.checksum) {
    return Damaged("the file was altered: the checksum of its weights does not match");
  }
  return sections;
}

std::string MakeHeader(const Pieces& data, std::string_view program) {
  uint64_t data_size = 0;
  for (const std::string_view piece : data) data_size += piece.size();
  const uint64_t program_offset = sizeof(Header) + data_size;

  Header header = {.version = kFormatVersion,
                   .num_sections = kNumSections,
                   .file_size = program_offset + program.size()};
  kMagic.copy(header.magic.data(), kMagic.size());
  header.sections[kData] = {kData, sizeof(Header), data_size, SectionChecksum(data)};
  header.sections[kProgram] = {kProgram, program_offset, program.size(),
                               SectionChecksum(program, 1)};
  header.checksum = ChecksumOf(header);
  return {reinterpret_cast<const char*>(&header), sizeof(Header)};
}

}  // namespace openatc
