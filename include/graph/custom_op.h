// The code of a custom operator. A class derives from EagerExecuteOp and from whichever other
// capabilities it needs; REG_AUTO_MAPPING_OP registers it for the REG_OP type of the same name.
//
// Each node has its own instance, and calls into one instance never overlap. These vtables are
// frozen: a new callback gets a new capability.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "exe_graph/runtime/eager_op_execution_context.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/op_compile_context.h"
#include "exe_graph/runtime/update_args_context.h"
#include "graph/ge_error_codes.h"

namespace ge {

class OPENATC_PLUGIN_API BaseCustomOp {
 public:
  virtual ~BaseCustomOp() = default;
};

class OPENATC_PLUGIN_API EagerExecuteOp : public virtual BaseCustomOp {
 public:
  virtual graphStatus Execute(gert::EagerOpExecutionContext* context) = 0;
};

// Called before Compile, before Execute at each new shape, and on other instances besides.
class OPENATC_PLUGIN_API ShapeInferOp : public virtual BaseCustomOp {
 public:
  virtual graphStatus InferShape(gert::InferShapeContext* context) = 0;
  virtual graphStatus InferDataType(gert::InferDataTypeContext* context) = 0;
};

// Runs in the compiler. Without PortableOp, it runs again when the model is loaded.
class OPENATC_PLUGIN_API CompilableOp : public virtual BaseCustomOp {
 public:
  virtual graphStatus Compile(gert::OpCompileContext* context) = 0;
};

// The bytes go into the offline model, and come back in each session that runs it.
class OPENATC_PLUGIN_API PortableOp : public virtual BaseCustomOp {
 public:
  virtual graphStatus Serialize(std::vector<uint8_t>& bytes) = 0;
  virtual graphStatus Deserialize(const std::vector<uint8_t>& bytes) = 0;
};

// Runs before Execute whenever an input or output address differs from the previous run's.
class OPENATC_PLUGIN_API ArgsUpdater : public virtual BaseCustomOp {
 public:
  virtual graphStatus UpdateHostArgs(gert::UpdateArgsContext* context) = 0;
};

using CustomOpCreator = std::function<std::unique_ptr<BaseCustomOp>()>;

struct OPENATC_PLUGIN_API CustomOpCreatorRegister {
  CustomOpCreatorRegister(NameRef type, const CustomOpCreator& creator);
  CustomOpCreatorRegister(NameRef type, NameRef device, const CustomOpCreator& creator);
};

template <typename Op>
static std::unique_ptr<BaseCustomOp> CreateCustomOp() {
  return std::unique_ptr<BaseCustomOp>(new Op());
}

}  // namespace ge

#define REG_AUTO_MAPPING_OP(Class) \
  OPENATC_REGISTRAR(::ge::CustomOpCreatorRegister)(#Class, ::ge::CreateCustomOp<Class>)

// Registers the class that runs the REG_OP `Type` on "cuda" or "opencl". Its tensors and workspaces
// are in that device's memory, and GetStream gives its stream: see openatc/kernel_c.h.
#define REG_DEVICE_OP(Type, device, Class) \
  OPENATC_REGISTRAR(::ge::CustomOpCreatorRegister)(#Type, device, ::ge::CreateCustomOp<Class>)
