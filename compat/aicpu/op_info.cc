#include "compat/aicpu/op_info.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace aicpu {
namespace {

// The opInfo keys of one operator, in lower case.
using OpInfo = std::map<std::string, std::string>;

// Without the spaces and quotes around it.
std::string Bare(std::string_view text) {
  constexpr std::string_view kWrapping = " \t\r\n\"'";
  text.remove_prefix(std::min(text.find_first_not_of(kWrapping), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kWrapping) + 1));
}

std::string Lower(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

OpInfo ReadIni(const std::string& text, const std::string& type) {
  constexpr std::string_view kPrefix = "opinfo.";
  OpInfo info;
  bool is_wanted = false;
  std::istringstream lines(text);
  for (std::string written; std::getline(lines, written);) {
    const std::string line = Bare(written.substr(0, written.find_first_of("#;")));
    if (line.starts_with('[')) is_wanted = Bare(line.substr(1, line.find(']') - 1)) == type;
    const size_t equals = line.find_first_of("=:");
    const std::string key = Lower(Bare(line.substr(0, equals)));
    if (!is_wanted || !key.starts_with(kPrefix)) continue;
    if (equals == std::string::npos) throw std::runtime_error("there is no = in the line " + line);
    info.emplace(key.substr(kPrefix.size()), Bare(line.substr(equals + 1)));
  }
  return info;
}

// The file is {"Type": {"opInfo": {"key": value}}}.
OpInfo ReadJson(const std::string& text, const std::string& type) {
  const auto file = nlohmann::json::parse(text, nullptr, true, /*ignore_comments=*/true);
  OpInfo info;
  if (!file.contains(type) || !file[type].contains("opInfo")) return info;
  for (const auto& item : file[type]["opInfo"].items()) {
    if (item.value().is_primitive())
      info.emplace(Lower(Bare(item.key())), Bare(item.value().dump()));
  }
  return info;
}

std::string_view ValueOf(OpInfo& info, const std::string& key) {
  const std::string& value = info[Lower(key)];
  if (std::ranges::any_of(value, [](unsigned char letter) { return letter > '~'; })) {
    throw std::runtime_error(key + " has a character outside ASCII, such as a typographic quote");
  }
  return value;
}

std::optional<int64_t> BlockAxisOf(OpInfo& info) {
  if (Lower(std::string(ValueOf(info, "flagSupportBlockDim"))) != "true" ||
      ValueOf(info, "functionName") != "RunCpuKernelWithBlock") {
    return std::nullopt;
  }
  const std::string_view text = ValueOf(info, "blockDimByIndex");
  const char* end = text.data() + text.size();
  int64_t axis = -1;
  if (std::from_chars(text.data(), end, axis).ptr == end) return axis;
  throw std::runtime_error("blockDimByIndex is " + std::string(text) + ", not a whole number");
}

}  // namespace

std::optional<int64_t> FindBlockAxis(const openatc_context* context) {
  const std::string type = openatc_context_op_name(context);
  const char* name = nullptr;
  for (const auto& [extension, read] : {std::pair(".json", &ReadJson), {".ini", &ReadIni}}) {
    for (size_t i = 0; const char* bytes = openatc_context_config_file(context, i, &name, nullptr);
         ++i) {
      // A fault in the file of another operator is not this one's.
      const std::string text = bytes;
      if (!std::string_view(name).ends_with(extension) || text.find(type) == std::string::npos)
        continue;
      try {
        if (OpInfo info = read(text, type); !info.empty()) return BlockAxisOf(info);
      } catch (const std::exception& error) {
        throw std::runtime_error(std::string("op_impl/cpu/config/") + name + ": " + error.what());
      }
    }
  }
  return std::nullopt;
}

}  // namespace aicpu
