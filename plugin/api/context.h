// What the context of openatc/kernel_c.h stands for.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "openatc/kernel_c.h"
#include "plugin/api/attr_views.h"
#include "plugin/config_files.h"
#include "plugin/guard.h"
#include "register/definition/kernel.h"
#include "register/nodes/device_stream.h"
#include "register/nodes/residence.h"

namespace openatc {

// An openatc_operand with what it points to, so it must not move once described.
class OperandView {
 public:
  // Null stands for an input that is left out.
  void Describe(const Type* type);
  void SetMaxDims(Dims max_dims);
  void SetData(const Tensor& tensor);
  void SetOutputData(const Tensor& tensor);

  const openatc_operand* get() const { return is_present_ ? &view_ : nullptr; }

 private:
  bool is_present_ = false;
  Dims dims_;
  Dims max_dims_;
  std::vector<openatc_string> strings_;
  openatc_operand view_ = {};
};

}  // namespace openatc

struct openatc_context {
  openatc_context(const openatc::Node& node, const std::string& library, openatc::AttrViews attrs);

  openatc::Status Describe(const openatc::OperandContext& operands,
                           openatc::ArrayRef<openatc::Type> results);
  // Calls the plugin. The error has each reason that was given to Fail meanwhile.
  openatc::Status Call(std::string_view callback, openatc::FunctionRef<int()> call);
  // From any thread.
  void Fail(std::string_view reason) noexcept;
  size_t Range(openatc::PortSide side, const char* port, size_t* first) const;
  bool has_failed() const { return has_failed_; }
  openatc::Result<void*> Scratch(size_t bytes);
  openatc::Result<void*> DeviceScratch(size_t bytes);
  openatc::Status SetString(size_t index, size_t element, std::string_view text);
  openatc::Status CheckTaken(const openatc::Type& type) const;

  const openatc::Node& node;
  const std::string& library;
  const openatc::AttrViews attrs;
  std::vector<openatc::OperandView> inputs;
  std::vector<openatc::OperandView> outputs;
  mutable std::once_flag read_configs;
  mutable std::vector<openatc::ConfigFile> configs;
  int threads = 1;
  openatc::Residence residence;
  openatc::DeviceStream* stream = nullptr;  // of a node on a device, in a session
  std::mutex stream_mutex;                  // for the jobs of a loop
  openatc::Tensor stored;
  bool is_compiling = false;
  openatc::InferContext* rule = nullptr;  // during a rule
  openatc::RunContext* run = nullptr;     // during a run

 private:
  struct Block {
    std::shared_ptr<void> memory;
    size_t bytes = 0;
  };

  std::atomic<bool> has_failed_ = false;
  std::mutex mutex_;
  std::string reasons_;
  std::vector<Block> scratch_;
  size_t scratch_in_use_ = 0;
  std::vector<std::shared_ptr<void>> device_scratch_;
  // Where each port's values begin.
  std::vector<int> input_starts_;
  std::vector<int> output_starts_;
};
