// The attributes of a single operator, and the models that run one.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace openatc::acl {

// In the form of an openatc_single_op_attr: at most one list has items.
struct AttrValue {
  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string> strings;

  bool operator==(const AttrValue&) const = default;
};

struct OpAttrs {
  static constexpr char kKind[] = "attribute set";
  std::map<std::string, AttrValue> values;
};

void UnloadSingleOps();

}  // namespace openatc::acl
