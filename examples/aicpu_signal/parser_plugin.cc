// Maps ONNX nodes onto the operators. Without a ParseParamsFn, attributes keep their names.
#include "register/register.h"

REGISTER_CUSTOM_OP("SmoothRows")
    .FrameworkType(domi::ONNX)
    .OriginOpType("com.example::1::SmoothRows")
    .ImplyType(domi::ImplyType::AI_CPU);

REGISTER_CUSTOM_OP("FindAbove")
    .FrameworkType(domi::ONNX)
    .OriginOpType("com.example::1::FindAbove")
    .ImplyType(domi::ImplyType::AI_CPU);
