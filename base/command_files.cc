#include "base/command_files.h"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <optional>

#include "base/file.h"
#include "base/file_kind.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;

thread_local CommandFiles* current = nullptr;

constexpr std::string_view kRemedy = "give the output a path of its own";

std::optional<std::pair<dev_t, ino_t>> IdOfRegularFile(const std::string& path) {
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return std::nullopt;
  return std::pair(info.st_dev, info.st_ino);
}

Status CheckKind(const std::string& file, const OutputKind& kind) {
  std::string head(1024, '\0');
  head.resize(std::ifstream(file).read(head.data(), std::ssize(head)).gcount());
  const std::optional<FileKind> found = RecognizeFile(head);
  const bool is_source = found && found->format == FileFormat::kOnnx;
  const bool has_suffix = !kind.suffix.empty() && file.ends_with(kind.suffix);
  if (head.empty() || head.starts_with(kind.start) || (has_suffix && !is_source)) return OkStatus();
  return Invalid("the output would replace {}, which is not {}", fs::path(file).filename().string(),
                 kind.name)
      .Fix(fmt::format("{}, or delete that file first", kRemedy));
}

}  // namespace

CommandFiles::CommandFiles() : outer_(std::exchange(current, this)) {}

CommandFiles::~CommandFiles() { current = outer_; }

void CommandFiles::AddInput(const std::string& path) {
  if (current == nullptr) return;
  if (const auto id = IdOfRegularFile(path)) current->inputs_[*id] = path;
}

Status CommandFiles::CheckIsNoInput(const std::string& path) {
  const auto id = IdOfRegularFile(path);
  if (current == nullptr || !id) return OkStatus();
  const auto input = current->inputs_.find(*id);
  // The number of a temporary file is given out again once that is deleted.
  if (input == current->inputs_.end() || IdOfRegularFile(input->second) != id) return OkStatus();
  return Invalid("the output would replace {}, which is an input of this command", input->second)
      .At(path)
      .Fix(kRemedy);
}

Status CommandFiles::Advance(const std::string& path, Stage stage) {
  const std::string file = ReplacedFile(path);
  if (current == nullptr || file.empty()) return OkStatus();
  RETURN_IF_ERROR(CheckIsNoInput(path));
  const auto [output, is_new] = current->outputs_.emplace(file, stage);
  if (is_new || std::exchange(output->second, std::max(stage, output->second)) < stage) {
    return OkStatus();
  }
  return Invalid("two outputs of this command would go to this file").At(path).Fix(kRemedy);
}

Status CommandFiles::PlanOutput(const std::string& path, const OutputKind& kind) {
  if (path.empty()) return OkStatus();
  RETURN_IF_ERROR(Advance(path, Stage::kPlanned));
  return CheckKind(ReplacedFile(path), kind).At(path);
}

Status CommandFiles::AddOutput(const std::string& path) { return Advance(path, Stage::kWritten); }

void CommandFiles::NoteRemoval(const std::string& path) {
  const std::string file = ReplacedFile(path);
  if (const auto info = Replaced(file); info && current != nullptr) current->removed_[file] = *info;
}

std::optional<struct stat> CommandFiles::Replaced(const std::string& file) {
  struct stat info = {};
  if (stat(file.c_str(), &info) == 0) return info;
  if (current == nullptr || !current->removed_.contains(file)) return std::nullopt;
  return current->removed_[file];
}

bool CommandFiles::HasWritten(const std::string& path) {
  if (current == nullptr) return false;
  const auto output = current->outputs_.find(ReplacedFile(path));
  return output != current->outputs_.end() && output->second == Stage::kWritten;
}

}  // namespace openatc
