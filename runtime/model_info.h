// A program's records, in the forms of openatc/model_info_c.h.
#pragma once

#include <vector>

#include "om/program.h"
#include "openatc/model_info_c.h"

namespace openatc {

// Points into the program and into itself, so it must not move.
class ModelInfo {
 public:
  explicit ModelInfo(const Program& program);
  ModelInfo(const ModelInfo&) = delete;
  ModelInfo& operator=(const ModelInfo&) = delete;

  const Program& program() const { return program_; }
  const openatc_description& description() const { return description_; }
  const openatc_gears* gears() const { return gears_.num_choices > 0 ? &gears_ : nullptr; }
  const openatc_single_op* single_op() const { return single_op_.type ? &single_op_ : nullptr; }

 private:
  void ShowDescription(const ModelDescription& description);
  void ShowGears(const Gears& gears);
  void ShowSingleOp(const SingleOp& op);

  const Program& program_;
  std::vector<openatc_metadata_entry> metadata_;
  openatc_description description_ = {};
  std::vector<int64_t> sizes_;
  std::vector<openatc_gear_dim> dims_;
  openatc_gears gears_ = {};
  std::vector<std::vector<const char*>> strings_;
  std::vector<openatc_single_op_attr> attrs_;
  openatc_single_op single_op_ = {};
};

const ModelInfo& InfoOf(const openatc_model& model);

}  // namespace openatc
