#include "compat/aicpu/op_info.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace aicpu {
namespace {

// The opInfo keys of one operator.
using OpInfo = std::map<std::string, std::string>;

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

OpInfo ReadIni(std::istream& file, const std::string& type) {
  constexpr std::string_view kPrefix = "opInfo.";
  OpInfo info;
  bool is_wanted = false;
  for (std::string text; std::getline(file, text);) {
    const std::string_view line = Trimmed(text);
    if (line.starts_with('[')) is_wanted = line == "[" + type + "]";
    const size_t equals = line.find('=');
    if (!is_wanted || !line.starts_with(kPrefix) || equals == std::string_view::npos) continue;
    info.emplace(Trimmed(line.substr(kPrefix.size(), equals - kPrefix.size())),
                 Trimmed(line.substr(equals + 1)));
  }
  return info;
}

// The file is {"Type": {"opInfo": {"key": value}}}, with nothing but objects, strings and words.
OpInfo ReadJson(std::istream& file, const std::string& type) {
  OpInfo info;
  std::vector<std::string> path;  // the keys of the objects that are open
  std::string key;
  std::string word;
  bool is_quoted = false;
  for (char letter = 0; file.get(letter);) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted || std::string_view("{}:,").find(letter) == std::string_view::npos) {
      if (letter == '\\') file.get(letter);
      word += letter;
    } else {
      if (letter == '{') path.push_back(key);
      const bool is_wanted = path.size() == 3 && path[1] == type && path[2] == "opInfo";
      if (is_wanted && (letter == ',' || letter == '}')) info.emplace(key, Trimmed(word));
      if (letter == '}' && !path.empty()) path.pop_back();
      key = letter == ':' ? Trimmed(word) : "";
      word.clear();
    }
  }
  return info;
}

OpInfo FindOpInfo(const openatc_context* context) {
  const char* name = nullptr;
  size_t size = 0;
  for (const auto& [extension, read] : {std::pair(".json", &ReadJson), {".ini", &ReadIni}}) {
    for (size_t i = 0; const char* text = openatc_context_config_file(context, i, &name, &size);
         ++i) {
      if (!std::string_view(name).ends_with(extension)) continue;
      std::istringstream file(std::string(text, size));
      if (OpInfo info = read(file, openatc_context_op_name(context)); !info.empty()) return info;
    }
  }
  return {};
}

}  // namespace

std::optional<int64_t> FindBlockAxis(const openatc_context* context) {
  OpInfo info = FindOpInfo(context);
  const std::string& flag = info["flagSupportBlockDim"];
  if ((flag != "True" && flag != "true") || info["functionName"] != "RunCpuKernelWithBlock") {
    return std::nullopt;
  }
  const std::string& text = info["blockDimByIndex"];
  int64_t axis = -1;
  std::from_chars(text.data(), text.data() + text.size(), axis);
  return axis;
}

}  // namespace aicpu
