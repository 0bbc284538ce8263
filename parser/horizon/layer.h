// A node whose model names its implementation and declares its outputs: a Caffe Custom layer or an
// ONNX PyOp. A Python class or a C++ layer of that name runs it, and neither is needed to compile.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "parser/onnx/importer.h"

namespace openatc {

struct CustomLayer {
  std::string kind;
  std::vector<Value*> inputs;
  int num_outputs = 1;
  // Either may be short. A type that is not given is the first input's. A shape that is not given,
  // or has no rank, comes from Python. A dim of -1 is the first input's on the same axis.
  std::vector<DType> types;
  std::vector<Shape> shapes;
  Attributes params;
  std::string module;  // of the Python class, checked if it is given
  std::string method = "compute";
};

// Adds the node at the context's place. The caller puts that place on an error.
Result<std::vector<Value*>> AddCustomLayer(ImportContext& c, const CustomLayer& layer);

}  // namespace openatc
