/* Horizon's programs include this header out of habit. Its own helpers, which pad and dequantise
 * tensors, are absent: tensors here are dense and not quantised. */
#ifndef OPENATC_DNN_HB_DNN_EXT_H_
#define OPENATC_DNN_HB_DNN_EXT_H_

#include "dnn/hb_dnn.h"

#endif /* OPENATC_DNN_HB_DNN_EXT_H_ */
