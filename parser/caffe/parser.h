// From a Caffe network to a graph of our operators.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "parser/onnx/parser.h"

namespace openatc {

// As ParseOnnx, with the prototxt as the source. `weights` is the .caffemodel, or empty.
Result<std::unique_ptr<Graph>> ParseCaffe(const OnnxSource& source, const std::string& weights);

// The layers of the TEST phase. None if the prototxt cannot be read.
std::vector<SurveyedNode> SurveyCaffe(const OnnxSource& source);

}  // namespace openatc
