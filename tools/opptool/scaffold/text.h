// Turns a model's words into names, literals and comments. No byte of a model may reach
// a generated file by another way.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace openatc::scaffold {

using Lines = std::vector<std::string>;

std::string Join(const Lines& items, std::string_view separator);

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
