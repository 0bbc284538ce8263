// The keys of the build API's options. Each means the atc flag of its name, and the name of any
// such flag is a key too.
#pragma once

#include "graph/ascend_string.h"
#include "graph/ge_error_codes.h"

namespace ge {
namespace ir_option {

const char* const INPUT_FORMAT = "input_format";
const char* const INPUT_SHAPE = "input_shape";
const char* const INPUT_SHAPE_RANGE = "input_shape_range";
const char* const SOC_VERSION = "ge.socVersion";
const char* const INSERT_OP_FILE = "ge.insertOpFile";
const char* const INPUT_FP16_NODES = "ge.INPUT_NODES_SET_FP16";
const char* const DYNAMIC_BATCH_SIZE = "dynamic_batch_size";
const char* const DYNAMIC_IMAGE_SIZE = "dynamic_image_size";
const char* const DYNAMIC_DIMS = "dynamic_dims";
const char* const OUT_NODES = "out_nodes";
const char* const OUTPUT_TYPE = "output_type";
const char* const PRECISION_MODE = "precision_mode";
const char* const LOG_LEVEL = "log";

// These concern only an NPU.
const char* const CORE_TYPE = "core_type";
const char* const AICORE_NUM = "aicore_num";
const char* const OPTYPELIST_FOR_IMPLMODE = "optypelist_for_implmode";
const char* const OP_PRECISION_MODE = "op_precision_mode";
const char* const MODIFY_MIXLIST = "modify_mixlist";
const char* const AUTO_TUNE_MODE = "auto_tune_mode";
const char* const BUFFER_OPTIMIZE = "buffer_optimize";
const char* const ENABLE_SMALL_CHANNEL = "enable_small_channel";
const char* const ENABLE_COMPRESS_WEIGHT = "enable_compress_weight";
const char* const COMPRESS_WEIGHT_CONF = "compress_weight_conf";
const char* const ENABLE_SINGLE_STREAM = "enable_single_stream";
const char* const FUSION_SWITCH_FILE = "fusion_switch_file";
const char* const IS_INPUT_ADJUST_HW_LAYOUT = "is_input_adjust_hw_layout";
const char* const IS_OUTPUT_ADJUST_HW_LAYOUT = "is_output_adjust_hw_layout";
const char* const OP_DEBUG_LEVEL = "op_debug_level";
const char* const DEBUG_DIR = "debug_dir";
const char* const OP_COMPILER_CACHE_DIR = "op_compiler_cache_dir";
const char* const OP_COMPILER_CACHE_MODE = "op_compiler_cache_mode";
const char* const MDL_BANK_PATH = "mdl_bank_path";
const char* const OP_BANK_PATH = "op_bank_path";
const char* const OP_SELECT_IMPL_MODE = "op_select_implmode";
const char* const EXEC_DISABLE_REUSED_MEMORY = "disable_reuse_memory";

}  // namespace ir_option
}  // namespace ge
