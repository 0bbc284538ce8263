// Fills templates, and turns a model's words into names, literals and comments. No byte of a model
// may reach a generated file by another way.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace openatc::scaffold {

using Lines = std::vector<std::string>;
using Fields = std::vector<std::pair<std::string_view, std::string>>;

// Replaces each @KEY@, in one pass, and drops the newline that a raw string starts with. A key that
// has a line to itself indents each line of its value, and takes the line away if that is empty.
std::string Fill(std::string_view text, const Fields& fields);
std::string Join(const Lines& items, std::string_view separator = "\n");
// Lines of at most `width` columns, each of which starts with `prefix`.
std::string Wrap(std::string_view prefix, std::string_view text, size_t width = 96);
// Continues each line that is too long on the next, where it has a place for that.
std::string BreakLongLines(std::string_view source);

// In ASCII. Python's is exact for UTF-8 only.
std::string CppLiteral(std::string_view text);
std::string PythonLiteral(std::string_view text);
// For a comment in any language: shortened, and with _ for all that could end or continue one.
std::string Shown(std::string_view text);

bool IsPythonName(std::string_view name);

// Gives out identifiers that are no keyword or macro, and differ from each other in more than case.
class Namer {
 public:
  void Reserve(std::string_view name);
  std::string TypeName(std::string_view wanted);      // "RoiAlign"
  std::string VariableName(std::string_view wanted);  // "roi_align"

 private:
  std::string Unique(const std::string& stem);

  std::set<std::string> taken_;
};

}  // namespace openatc::scaffold
