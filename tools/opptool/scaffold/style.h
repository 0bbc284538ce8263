// A way to write operators. Each has a file, and a row in package.cc.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/opptool/scaffold/operator_spec.h"

namespace openatc::scaffold {

enum class Library : uint8_t { kNone, kPrototypes, kKernels, kAiCpuKernels, kParsers, kPython };

struct File {
  std::string name;
  std::string text;
  Library library = Library::kNone;  // that it becomes part of
  Lines unwritten;                   // the functions whose arithmetic is left
};

using Files = std::vector<File>;
using Operators = ArrayRef<OperatorSpec>;

Result<Files> GeFiles(Operators ops);
Result<Files> AiCpuFiles(Operators ops);
Result<Files> HorizonFiles(Operators ops);
Result<Files> DaliFiles(Operators ops);
Result<Files> ItexFiles(Operators ops);
Result<Files> PythonStyleFiles(Operators ops);
Result<Files> ExpansionFiles(Operators ops);

// What several styles share.

// REG_OP, and the rules.
File PrototypeFile(const OperatorSpec& op);
File ParserFile(const OperatorSpec& op);
// For a schema, which a node reaches by itself if all the names are the model's.
bool NeedsParser(const OperatorSpec& op);
// The statements of a ParseParamsFn, and the argument of OriginOpType.
std::string CopyAttributes(const OperatorSpec& op);
std::string OriginList(const OperatorSpec& op);
// The header that they need.
File AttributesHeader(Operators ops);

inline constexpr std::string_view kPythonFile = "operators.py";
Result<File> PythonFile(Operators ops, bool for_horizon);

struct Style {
  std::string_view name;
  Result<Files> (*write)(Operators);
  std::string_view description;
};

Result<const Style*> FindStyle(std::string_view name);
// The style's files, with a CMake file, a test and a README.
Result<Files> PackageFiles(const Style& style, Operators ops);
// The script, and the data that it reads.
Result<Files> TestFiles(const Style& style, Operators ops);

}  // namespace openatc::scaffold
