// The outputs of a run as output_0.npy, output_1.npy, ... in a folder.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "graph/data/dense_tensor.h"

namespace openatc {

struct OutputFile {
  std::string id;  // "0", or for a part of an output "0_2" or "0_keys"
  Tensor tensor;
};

std::string OutputPath(const std::string& folder, const std::string& id);

// Writes nothing if any name is refused, and removes what is left of an earlier run's outputs.
Status SaveOutputs(const std::string& folder, const std::vector<OutputFile>& files);

}  // namespace openatc
