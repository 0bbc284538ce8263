// A tensor's type and dims, to and from hbDNNTensorProperties. These throw a Failure.
#pragma once

#include <cstdint>
#include <vector>

#include "dnn/hb_dnn.h"
#include "openatc/model.h"

namespace horizon {

hbDNNTensorProperties Describe(openatc_dtype dtype, const std::vector<int64_t>& dims);
hbDNNTensorProperties Describe(const openatc_port& port);

// Over the tensor's memory.
openatc::Value Borrow(const hbDNNTensor& tensor);

}  // namespace horizon
