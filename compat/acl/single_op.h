// A call of a single operator, and the models that run one.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "acl/acl_op.h"
#include "compat/acl/model.h"

namespace openatc::acl {

// In the form of an openatc_single_op_attr: at most one list has items.
struct AttrValue {
  const char* type = "";
  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
};

struct OpAttrs {
  static constexpr char kKind[] = "attribute set";
  std::map<std::string, AttrValue> values;
};

// One input or output of a call. It is absent if its type is ACL_DT_UNDEFINED.
struct Operand {
  TensorDesc desc;
  const aclTensorDesc* handle = nullptr;
};

struct OpCall {
  static OpCall Of(const char* type, int num_inputs, const aclTensorDesc* const* inputs,
                   int num_outputs, const aclTensorDesc* const* outputs, const aclopAttr* attrs);

  std::string type;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  OpAttrs attrs;
};

// With a buffer for each operand, of which those of absent and constant ones are not read.
struct OpBuffers {
  const aclDataBuffer* const* inputs;
  const aclDataBuffer* const* outputs;
  bool reports_dims = false;  // into the outputs' descriptions
};

void SubmitOp(const char* function, const std::shared_ptr<Model>& model, const OpCall& call,
              const OpBuffers& buffers, aclrtStream stream);

// Adds a model to those that aclopExecute chooses from.
void AddSingleOp(const std::shared_ptr<Model>& model);
// The model for exactly this case. It is compiled, unless that was done lately.
std::shared_ptr<Model> CompiledFor(const OpCall& call);

void UnloadSingleOps();
void ForgetCompiledOps();

}  // namespace openatc::acl
