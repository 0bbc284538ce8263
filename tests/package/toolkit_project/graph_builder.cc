#include <cstdio>

#include "all_ops.h"
#include "attr_value.h"
#include "caffe_parser.h"
#include "ge_api_types.h"
#include "ge_error_codes.h"
#include "ge_ir_build.h"
#include "graph.h"
#include "tensor.h"
#include "tensorflow_parser.h"
#include "types.h"

int main() {
  std::map<ge::AscendString, ge::AscendString> options;
  ge::AscendString type;
  if (ge::aclgrphBuildInitialize(options) != ge::GRAPH_SUCCESS) return 1;
  if (ge::op::Relu("relu").GetOpType(type) != ge::GRAPH_SUCCESS) return 1;
  std::puts(type.GetString());
  ge::aclgrphBuildFinalize();
}
