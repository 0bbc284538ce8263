#include "graph/operator.h"
#include "proto/onnx/ge_onnx.pb.h"
#include "register/register.h"

namespace domi {
REGISTER_CUSTOM_OP("Nothing").FrameworkType(ONNX).OriginOpType("test::1::Nothing");
}
