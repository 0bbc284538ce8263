// One report of all the operators of a model that nothing imports.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "plugin/origin.h"
#include "plugin/resolver.h"

namespace onnx {
class NodeProto;
}

namespace openatc {

struct UnknownOperator {
  OriginKey key;
  std::string first_node;
  int num_nodes = 0;
  int first_line = 0;                         // in a model that is text
  std::vector<const onnx::NodeProto*> nodes;  // in an ONNX model
};

// `path` is the model's file, if it has one, and `weights` that of a Caffe model's weights.
Status ReportUnknownOperators(const Resolver& resolver, const std::vector<UnknownOperator>& unknown,
                              const std::string& path, const std::string& weights = "");

}  // namespace openatc
