// Image files as calibration data.
#pragma once

#include <string>
#include <string_view>

#include "atc/options/options.h"
#include "base/status.h"
#include "graph/shapes/type.h"

namespace openatc {

bool IsImageName(std::string_view path);

// A float32 batch of one image, in the layout and size of an input of this type. The place of the
// channels follows from the shape, unless `is_channels_last` says it.
Result<Tensor> ParseImage(std::string_view file, const Type& input, bool is_channels_last,
                          const CompileOptions& options);

}  // namespace openatc
