// Shape rules as source code.
#pragma once

#include <string>
#include <string_view>

#include "tools/opptool/scaffold/operator_spec.h"

namespace openatc::scaffold {

// How one place in a template reads an input's dim, and an attribute. Each is a format.
struct Notation {
  std::string_view name;
  std::string_view dim;        // of `input`, `port`, `axis` and `sample_axis`, which is one less
  std::string_view attribute;  // of `name`
  std::string_view open;
  std::string_view batch;  // in place of `dim` for axis 0, where a sample lacks it
  bool is_python = false;
};

std::string TextOf(const Formula& formula, const OperatorSpec& op, const Notation& notation);

// For C++: -1 if a dim that it reads is, and an exception in place of any other negative size.
std::string CheckedTextOf(const Formula& formula, const OperatorSpec& op, const Notation& notation);

}  // namespace openatc::scaffold
