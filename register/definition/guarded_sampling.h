// Samples shape rules so that none can harm the compiler. A rule was written for the sizes of its
// model, and on others it may divide by zero, fail an assertion or never return.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/ir/ir.h"

namespace openatc {

// It remembers its results, since a model repeats its nodes and each sampling starts a process.
class GuardedSampler {
 public:
  // As SampleShapeRule. `consulted` are the inputs whose contents the rule has asked for.
  std::vector<std::string> Sample(const Node& node, ArrayRef<int> consulted);

 private:
  struct Known {
    Attributes attrs;
    std::vector<std::string> shapes;
  };

  std::vector<std::string> SampleApart(const Node& node);

  // By operator, and by all that its rule sees of the inputs.
  std::map<std::pair<const OpDef*, std::string>, std::vector<Known>> known_;
  std::set<const OpDef*> given_up_;
};

}  // namespace openatc
