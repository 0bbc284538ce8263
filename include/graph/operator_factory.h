// Operators by type name, and the objects through which REG_OP and the infer macros register.
#pragma once

#include <functional>
#include <vector>

#include "graph/operator.h"

namespace ge {

using OpCreator = std::function<Operator(const AscendString& name)>;
using InferShapeFunc = std::function<graphStatus(Operator&)>;
using InferFormatFunc = std::function<graphStatus(Operator&)>;
using VerifyFunc = std::function<graphStatus(Operator&)>;

class OPENATC_PLUGIN_API OperatorFactory {
 public:
  // An operator with its prototype's ports and defaults, or an empty one if there is no prototype.
  static Operator CreateOperator(NameRef name, NameRef type);
  static bool IsExistOp(NameRef type);
  static graphStatus GetOpsTypeList(std::vector<AscendString>& types);
};

struct OPENATC_PLUGIN_API OperatorCreatorRegister {
  OperatorCreatorRegister(NameRef type, const OpCreator& creator);
};

struct OPENATC_PLUGIN_API InferShapeFuncRegister {
  InferShapeFuncRegister(NameRef type, const InferShapeFunc& function);
};

struct OPENATC_PLUGIN_API VerifyFuncRegister {
  VerifyFuncRegister(NameRef type, const VerifyFunc& function);
};

// Accepted and never called: plugins always see the model's own axis order.
struct InferFormatFuncRegister {
  InferFormatFuncRegister(NameRef /*type*/, const InferFormatFunc& /*function*/) {}
};

// Gives the output the shape and type of the input.
OPENATC_PLUGIN_API InferShapeFunc InferSameAsInput(NameRef input, NameRef output);
// Gives the output the two inputs' broadcast shape, and leaves its type alone.
OPENATC_PLUGIN_API InferShapeFunc InferBroadcastShape(NameRef first, NameRef second,
                                                      NameRef output);

}  // namespace ge
