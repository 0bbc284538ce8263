// The learned blobs of a network.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/status.h"
#include "graph/data/dense_tensor.h"
#include "parser/caffe/net.h"

namespace openatc::caffe {

struct Blob {
  Tensor values;               // f32
  bool has_any_shape = false;  // a permissively shared one, of which only the size counts
};

struct Weights {
  std::string path;                       // empty without a file
  std::vector<std::string> stored_names;  // of the file's layers that have blobs
  std::map<const LayerSpec*, std::vector<Blob>> of_layer;
};

// Each layer gets the blobs that the file has under its name, or else those in the prototxt. Blobs
// of one `param` name are one.
Result<Weights> ReadWeights(const std::string& path, const Net& net);

}  // namespace openatc::caffe
