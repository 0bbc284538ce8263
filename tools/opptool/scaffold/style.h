// The ways to write operators, and the files of a package in each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/opptool/scaffold/operator_spec.h"

namespace openatc::scaffold {

struct File {
  std::string name;
  std::string text;
  Lines unwritten;  // the functions whose arithmetic is left
};

using Files = std::vector<File>;

struct Style {
  std::string_view name;
  std::string_view description;
  // Each operator's function for the arithmetic, as a format for its name and for the suffix that
  // a template over element types has.
  std::string_view function;
  // The templates that make a file for each operator. The first one has that function.
  std::vector<std::string_view> sources;
  Status (*check)(const OperatorSpec&) = nullptr;
  // Its operators are Python classes, which no parser plugin reaches, and which cannot ask how many
  // outputs their node has.
  bool has_python = false;
};

Result<const Style*> FindStyle(std::string_view name);
// Of a Caffe network's missing layers, those that the style can serve. A note names the rest.
Result<std::vector<MissingNode>> ServedLayers(const Style& style, std::vector<MissingNode> layers);
// The style's files, with a CMake file, a test and a README.
Result<Files> PackageFiles(const Style& style, ArrayRef<OperatorSpec> ops);

// What follows the operator's stem in its line of test.sh. Adds the tensors that it names to
// `files`. `uses_model_names` holds where no parser plugin stands between the node and the
// operator.
Result<std::string> TestArguments(const OperatorSpec& op, const std::string& name,
                                  bool uses_model_names, Files& files);

}  // namespace openatc::scaffold
