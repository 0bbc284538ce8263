#include "atc/options/config/yaml.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <map>
#include <sstream>
#include <utility>

#include "base/quote.h"
#include "base/text_file.h"

namespace openatc {
namespace {

constexpr std::string_view kSyntax =
    "write one \"key: value\" on each line, and indent a group's keys alike";

// Where a document cannot start, as at a stray comma, the library makes empty ones without end.
class StallCheck final : public YAML::EventHandler {
 public:
  static void Run(const std::string& text) {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    for (StallCheck check; parser.HandleNextDocument(check);) continue;
  }

 private:
  using Mark = const YAML::Mark&;
  using Text = const std::string&;

  void OnDocumentStart(Mark mark) override {
    if (std::exchange(last_start_, mark.pos) != mark.pos) return;
    throw YAML::ParserException(mark, "a stray comma or other sign stands where a key should");
  }
  void OnDocumentEnd() override {}
  void OnNull(Mark, YAML::anchor_t) override {}
  void OnAlias(Mark, YAML::anchor_t) override {}
  void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}
  void OnSequenceStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  int last_start_ = -1;
};

class YamlReader {
 public:
  YamlReader(std::string path, std::string text, ArrayRef<std::string_view> groups)
      : path_(std::move(path)), text_(std::move(text)), groups_(groups) {}

  Result<std::vector<ConfigEntry>> Read() try {
    RETURN_IF_ERROR(RefuseTabs());
    StallCheck::Run(text_);
    for (const YAML::Node& document : YAML::LoadAll(text_)) {
      RETURN_IF_ERROR(ReadGroup(document, /*is_top=*/true));
    }
    if (entries_.empty()) return Invalid("it has no keys").At(path_).Fix(kSyntax);
    return std::move(entries_);
  } catch (const YAML::Exception& error) {
    return SyntaxError("this is not YAML: " + error.msg, error.mark);
  }

 private:
  std::string Place(const YAML::Mark& mark) const {
    return fmt::format("{}:{}", path_, std::max(mark.line, 0) + 1);
  }

  Status SyntaxError(std::string_view cause, const YAML::Mark& mark) const {
    return MentionNonAscii(Invalid("{}", cause), text_, mark.line + 1).At(Place(mark)).Fix(kSyntax);
  }

  // The library's own message names another cause.
  Status RefuseTabs() const {
    int number = 0;
    for (const llvm::StringRef line : llvm::split(text_, '\n')) {
      ++number;
      if (!line.ltrim(' ').startswith("\t") || line.trim().empty() || line.trim()[0] == '#')
        continue;
      return Invalid("the line is indented with a tab, which YAML forbids")
          .At(fmt::format("{}:{}", path_, number))
          .Fix("indent with spaces");
    }
    return OkStatus();
  }

  Status ReadGroup(const YAML::Node& group, bool is_top) {
    if (group.IsNull()) return OkStatus();
    if (!group.IsMap())
      return SyntaxError("a key with a colon and a space was expected", group.Mark());
    for (const auto& pair : group) {
      const std::string key = pair.first.Scalar();
      if (!llvm::isASCII(key)) return SyntaxError(Quote(key) + " is no key", pair.first.Mark());
      if (is_top && llvm::is_contained(groups_, key)) {
        RETURN_IF_ERROR(ReadGroup(pair.second, /*is_top=*/false));
        continue;
      }
      ConfigEntry entry{.key = key, .place = fmt::format("{}: {}", Place(pair.first.Mark()), key)};
      const auto [first, is_new] = lines_.emplace(key, pair.first.Mark().line + 1);
      if (!is_new) {
        return Invalid("line {} has this key too", first->second).At(entry.place).Fix("keep one");
      }
      RETURN_IF_ERROR(ReadValue(pair.second, entry).At(entry.place));
      // To YAML, a curly quote is part of the value.
      for (const std::string& item : entry.items)
        RETURN_IF_ERROR(RefuseCurlyQuote(item).At(entry.place));
      entries_.push_back(std::move(entry));
    }
    return OkStatus();
  }

  Status ReadValue(const YAML::Node& value, ConfigEntry& entry) const {
    if (value.IsScalar()) {
      RETURN_IF_ERROR(RefuseOpenQuote(value));
      if (!value.Scalar().empty()) entry.items.push_back(value.Scalar());
      return OkStatus();
    }
    for (const auto& item : value) {
      const YAML::Node inner = value.IsMap() ? item.second : static_cast<const YAML::Node&>(item);
      entry.is_nested |= value.IsMap() || !inner.IsScalar();
      entry.items.push_back((value.IsMap() ? item.first.Scalar() + ":" : "") + Joined(inner));
    }
    return OkStatus();
  }

  // Deeper levels show as "...", which no flag accepts.
  static std::string Joined(const YAML::Node& value) {
    if (!value.IsSequence()) return value.IsScalar() ? value.Scalar() : "...";
    std::vector<std::string> parts;
    for (const auto& part : value) parts.push_back(part.IsScalar() ? part.Scalar() : "...");
    return llvm::join(parts, ",");
  }

  // Such a value would swallow the keys that follow it.
  Status RefuseOpenQuote(const YAML::Node& value) const {
    const llvm::StringRef line = llvm::StringRef(text_).substr(value.Mark().pos).split('\n').first;
    const bool is_quoted = line.startswith("'") || line.startswith("\"");
    if (!is_quoted || line.drop_front().contains(line[0])) return OkStatus();
    return Invalid("the quote is not closed on its line").Fix("close it");
  }

  const std::string path_;
  const std::string text_;
  ArrayRef<std::string_view> groups_;
  std::map<std::string, int> lines_;
  std::vector<ConfigEntry> entries_;
};

}  // namespace

Result<std::vector<ConfigEntry>> ReadYamlEntries(const std::string& path,
                                                 ArrayRef<std::string_view> groups) {
  ASSIGN_OR_RETURN(std::string text, ReadPlainText(path));
  return YamlReader(path, std::move(text), groups).Read();
}

}  // namespace openatc
