#include "tools/opptool/scaffold/render.h"

#include <llvm/ADT/StringExtras.h>
#include <re2/re2.h>

#include <kainjow/mustache.hpp>
#include <map>

#include "base/status.h"

namespace openatc::scaffold {
namespace {

namespace mustache = kainjow::mustache;
using llvm::StringRef;

constexpr size_t kColumns = 100;

const std::map<std::string_view, std::string_view> kFiles = {
#include "tools/opptool/templates.inc"
};

std::string Prepared(std::string_view file) {
  std::string text(file);
  // The library drops the line that a section leaves blank only if a section has been entered on
  // it. So each gets an empty one in front, which always is.
  RE2::GlobalReplace(&text, "«[#^]", "«^nothing»«/nothing»\\0");
  return "{{=« »=}}" + text;
}

mustache::data DataOf(const Facts& facts) {
  if (facts.is_string()) return facts.get<std::string>();
  if (facts.is_number()) return facts.dump();
  if (!facts.is_object()) return facts == true;
  mustache::data object;
  for (const auto& [key, value] : facts.items()) {
    if (!value.is_array()) {
      object.set(key, DataOf(value));
      continue;
    }
    mustache::list items;
    for (Facts item : value) {
      const bool is_last = items.size() + 1 == value.size();
      item.update(
          {{"index", items.size()}, {"first", items.empty()}, {"comma", is_last ? "" : ", "}});
      items.push_back(DataOf(item));
    }
    object.set(key, items);
    object.set("has_" + key, !items.empty());
    object.set("num_" + key, std::to_string(items.size()));
  }
  return object;
}

// Each result ends with a newline. Code that has no place to break at stays as it is.
std::string Broken(StringRef line, bool is_python) {
  if (line.size() <= kColumns) return line.str() + "\n";
  const std::string indent(line.find_first_not_of(' '), ' ');
  const std::string mark = indent + (is_python ? "# " : "// ");
  if (const size_t gap = line.rfind(' ', kColumns - 1);
      line.startswith(mark) && gap > mark.size()) {
    return line.take_front(gap).str() + "\n" + Broken(mark + line.substr(gap + 1).str(), is_python);
  }
  const StringRef code = line.take_front(std::min(line.find('"'), line.find("//")));
  const size_t end = code.contains(" = ") ? code.find(" = ") + 2 : code.find('(') + 1;
  if (end == 0 || (is_python && !code.contains(" raise "))) return line.str() + "\n";
  const StringRef rest = line.drop_front(end).ltrim();
  return fmt::format("{}\n{}    {}\n", line.take_front(end).str(), indent,
                     is_python ? rest.drop_back().str() + "\n" + indent + ")" : rest.str());
}

}  // namespace

std::string Render(std::string_view name, const Facts& facts) {
  mustache::data data = DataOf(facts);
  for (const auto& [path, file] : kFiles) {
    if (StringRef part = path; part.consume_front("parts/")) {
      data.set(part.str(), Prepared(StringRef(file).drop_back()));
    }
  }
  mustache::mustache source(Prepared(kFiles.at(name)));
  source.set_custom_escape([](const std::string& text) { return text; });
  std::string text = source.render(data);
  CHECK_THAT(source.is_valid());
  if (!name.ends_with(".cc") && !name.ends_with(".py")) return text;
  std::string broken;
  for (const StringRef line : llvm::split(StringRef(text).drop_back(), '\n')) {
    broken += Broken(line, name.ends_with(".py"));
  }
  return broken;
}

const Facts& Spelling(std::string_view type) {
  static const Facts kSpellings = Facts::parse(kFiles.at("spellings.json"));
  return kSpellings.at(type);
}

}  // namespace openatc::scaffold
