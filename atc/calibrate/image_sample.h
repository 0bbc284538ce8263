// Image files as calibration data.
#pragma once

#include <string_view>

#include "atc/options/options.h"
#include "base/status.h"
#include "om/program.h"

namespace openatc {

// A batch of one image, upright, in the layout and size of the program's input of this index. It is
// float32, or bytes for an input of bytes.
Result<Tensor> ImageAsSample(std::string_view file, size_t index, const Program& program,
                             const CompileOptions& options);

}  // namespace openatc
