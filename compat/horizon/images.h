// Inputs of an image type. The model takes them as bytes, and NV12 as u8[N,H*3/2,W,1]. These
// functions throw a Failure.
#pragma once

#include "dnn/hb_dnn.h"
#include "openatc/model.h"
#include "openatc/model_info_c.h"

namespace horizon {

// `bytes` describes the model's input as a plain tensor.
hbDNNTensorProperties DescribeImage(hbDNNTensorProperties bytes, openatc_pixels pixels);

// What an input of these pixels takes of a tensor, which may be plain bytes too.
openatc::Value ReadImage(const hbDNNTensor& tensor, openatc_pixels pixels);

}  // namespace horizon
