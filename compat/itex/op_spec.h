// Reads TensorFlow's spec strings, such as "x: N * T" and "mode: {'fast', 'exact'} = 'fast'".
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "openatc/kernel_c.h"

namespace itex {

// Its text quotes the spec, and says what could have stood there.
class SpecError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One value or a list. Bools and types are among the ints.
struct AttrValues {
  size_t size() const { return ints.size() + floats.size() + strings.size(); }

  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
};

// A shape is a list of ints.
struct AttrSpec {
  // What is wrong with these values; empty if nothing is.
  std::string Fault(const AttrValues& values) const;

  std::string name;
  openatc_attr_kind kind = OPENATC_ATTR_INT;
  bool is_list = false;
  uint64_t allowed_types = 0;                // bit N allows the openatc_dtype N
  std::vector<std::string> allowed_strings;  // empty allows all
  std::optional<int64_t> minimum;            // of an int, or of a list's length
  std::optional<AttrValues> default_values;
};

struct PortSpec {
  std::string name;
  openatc_dtype dtype = OPENATC_UNDEFINED;  // or else:
  std::string type_attr;                    // a type, or a list of types
  std::string count_attr;                   // of "N * T"
};

struct OpSpec {
  // Null if there is none.
  const AttrSpec* FindAttr(std::string_view name) const;

  std::vector<PortSpec> inputs;
  std::vector<PortSpec> outputs;
  std::vector<AttrSpec> attrs;
};

// Safe on any text. Throws SpecError.
OpSpec ParseOpSpec(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                   const std::vector<std::string>& attrs);

}  // namespace itex
