// A loaded model, as ACL describes and runs it.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "compat/acl/tensors.h"
#include "openatc/fork_safe.h"
#include "openatc/model_info_c.h"

namespace openatc::acl {

// Throws the runtime's error. Bad input gets the code `if_invalid`.
void Check(openatc_error* error, aclError if_invalid, aclError otherwise);

struct Port {
  TensorDesc desc;
  size_t max_bytes = 0;  // 0 if it has no bound
  bool is_nv12 = false;  // then its dims are [N,H*3/2,W,1]
};

struct Gear {
  Dims sizes;  // as the flag gave them
  std::vector<Dims> inputs;
  std::vector<Dims> outputs;

  Dims AllInputDims() const;
};

// Two indices among the inputs.
struct DynamicAipp {
  size_t image = 0;
  size_t settings = 0;
};

// What an aclmdlDesc shows. It may outlive the model.
class Signature {
 public:
  // The model's, then with gears ACL_DYNAMIC_TENSOR_NAME, then the settings of each dynamic AIPP.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  openatc_gear_kind gear_kind = OPENATC_GEARS_NONE;
  std::vector<Gear> gears;
  std::vector<DynamicAipp> aipps;

  size_t num_real_inputs() const { return inputs.size() - aipps.size() - (gears.empty() ? 0 : 1); }

  Dims CurrentOutputDims(size_t index) const;
  void SetCurrentOutputDims(std::vector<Dims> dims);

 private:
  mutable ForkSafe<std::mutex> mutex_;
  std::vector<Dims> current_output_dims_;
};

// One input or output of one run.
struct Argument {
  TensorDesc desc;
  std::shared_ptr<void> data;
  size_t room = 0;
  // Of an output: where to put memory that the run allocates, and the real dims.
  const aclDataBuffer* buffer = nullptr;
  const aclTensorDesc* result = nullptr;
};

// Checks that the buffer can hold the tensor, as far as its size is known, or fails with `misfit`.
Argument Bind(TensorDesc desc, const aclDataBuffer* buffer, aclError misfit);

class Model {
 public:
  static std::shared_ptr<Model> FromFile(const char* path);
  static std::shared_ptr<Model> FromMemory(const void* data, size_t size);
  // Takes the ownership.
  explicit Model(openatc_model* model);

  const std::shared_ptr<Signature>& signature() const { return signature_; }
  const openatc_single_op* single_op() const { return openatc_model_single_op(model_.get()); }

  // Empty if the model refuses these dims.
  std::vector<Dims> OutputDims(const std::vector<Dims>& inputs) const;
  void Run(const std::vector<Argument>& inputs, const std::vector<Argument>& outputs) const;

 private:
  void DescribeGears(const openatc_gears& gears);
  void DescribeRanges();
  void DescribeDynamicAipp();

  std::unique_ptr<openatc_model, void (*)(openatc_model*)> model_;
  std::shared_ptr<Signature> signature_ = std::make_shared<Signature>();
};

std::shared_ptr<Model> FindModel(uint32_t id);
void UnloadModels();

}  // namespace openatc::acl
