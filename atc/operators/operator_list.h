// The operators that a model or a caller can name, for people to read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "plugin/resolver.h"
#include "register/definition/op_def.h"

namespace openatc {

enum class OperatorSource : uint8_t {
  kBuiltIn,
  kExpansion,     // built in, from other operators
  kParserPlugin,  // an ONNX name that a package maps onto its operators
  kCustom,        // a C++ or Python operator, under its own name
};

struct ListedOperator {
  bool is_loaded() const { return source >= OperatorSource::kParserPlugin; }
  std::string FullName() const { return domain + "::" + def.name; }
  // "built in", "expansion", or a plugin's file.
  std::string SourceText() const;
  std::vector<std::string> Devices() const { return def.Devices(); }
  // Among operators of one name, the lowest has the bare name.
  int Precedence() const;

  OperatorSource source = OperatorSource::kBuiltIn;
  std::string domain;
  std::vector<int64_t> versions;  // from each, it is imported in a new way
  // Name, file, text, ports, attributes, symbols and devices, as a caller sees them.
  OpDef def;
  bool has_signature = true;          // otherwise its ports and attributes are not known
  std::string target;                 // the GE operator that a parser plugin makes
  std::vector<std::string> shadowed;  // the files that define it too, and are not used
};

// Loads the packages on the search path. ONNX names come by domain and name, and then custom ones.
Result<std::vector<ListedOperator>> ListAllOperators(const Resolver& resolver);

// "domain::Name", or a bare name, which is a loaded operator's before it is ONNX's. The error
// suggests a name.
Result<ListedOperator> FindOperator(const Resolver& resolver, std::string_view name);
// All that a bare name may mean, in FindOperator's order.
std::vector<const ListedOperator*> OperatorsNamed(const std::vector<ListedOperator>& operators,
                                                  std::string_view name);

// Text, ports, attributes with their defaults, types and devices.
std::string DescribeOperator(const ListedOperator& op);
// "floats, i32": whole families by their name, and then the rest.
std::string AbbreviateTypes(TypeSet types);

}  // namespace openatc
