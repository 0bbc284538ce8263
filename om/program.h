// All that an offline model holds.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/ir.h"
#include "graph/ir/model_description.h"
#include "om/byte_levels.h"
#include "om/embedded_code.h"

namespace openatc {

// A custom operator that the model needs, as it was defined when the model was compiled.
struct CustomOpRecord {
  std::string name;
  std::string signature;
  std::string package;       // the names of its package folder and library, without their location
  bool is_embedded = false;  // its kernel is among the program's files
};

// The values that a named input dim may take, both ends included.
struct DimBound {
  static constexpr int64_t kNoLimit = INT64_MAX;

  std::string name;
  int64_t min = 0;
  int64_t max = 0;
};

// The only sizes that the free dims of the inputs may take. openatc/model_info_c.h explains this
// and the next.
struct Gears {
  enum class Kind : uint8_t { kNone, kBatch, kImageSize, kDims };
  struct Place {
    size_t input = 0;
    size_t axis = 0;
    size_t column = 0;  // of a choice
  };

  Kind kind = Kind::kNone;
  std::vector<std::vector<int64_t>> choices;  // all of one length
  std::vector<Place> dims;
};

// An input that applications feed with images. openatc/model_info_c.h explains it.
struct ImageInput {
  enum class Pixels : uint8_t { kChosenByRun, kGray, kRgb, kBgr, kYuv444, kNv12 };

  size_t input = 0;
  Pixels pixels = Pixels::kChosenByRun;
  uint64_t max_bytes = 0;
};

// The GE operator that a model from --singleop computes.
struct SingleOp {
  struct Attr {
    std::string name;
    std::string type;
    std::vector<int64_t> ints;
    std::vector<float> floats;
    std::vector<std::string> strings;
  };

  std::string type;
  std::vector<int> model_inputs;
  std::vector<Attr> attrs;
};

struct Program {
  // A file keeps the types of each graph's inputs and outputs, and of every node's outputs.
  // Constants share the ownership of the memory that they point into.
  std::unique_ptr<Graph> graph;
  std::vector<CustomOpRecord> custom_ops;
  EmbeddedCode embedded;
  // Of each built-in operator in use, as the compiler had it.
  std::map<std::string, uint32_t> op_versions;
  std::vector<DimBound> dim_bounds;
  bool strict_math = false;  // only for people to read
  Gears gears;
  std::vector<ImageInput> image_inputs;
  std::optional<SingleOp> single_op;
  // Each a ge::Format, where flags gave any. They only label the ports.
  std::vector<int> input_formats;
  std::vector<int> output_formats;
  SourceLevels source_levels;
  ModelDescription description;
};

}  // namespace openatc
