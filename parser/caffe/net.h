// The structure of a Caffe network as it runs in the TEST phase.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "parser/caffe/prototxt.h"

namespace openatc::caffe {

// The fields that a layer of any type may have. NVCaffe's types only trade precision for speed.
inline constexpr std::string_view kLayerFields =
    "name type bottom top phase include exclude param blobs loss_weight propagate_down blobs_lr "
    "weight_decay blob_share_mode forward_type backward_type forward_math backward_math "
    "cudnn_math_override debug";

// Bottoms and tops are indices into Net::blobs.
struct LayerSpec {
  struct Param {
    std::string name;
    bool is_permissive = false;
  };

  const Field* text = nullptr;
  std::string name;
  std::string type;  // in the new spelling
  std::vector<int> bottoms;
  std::vector<int> tops;
  std::vector<Param> params;
};

struct Net {
  struct Input {
    int blob = 0;
    Shape shape;  // unranked if none is given, and unknown where a dim is -1
    int line = 0;
  };
  struct Output {
    int blob = 0;
    std::string name;
    std::string alias;  // "layer:index"
  };

  std::string Place(int line) const;
  std::string Place(const LayerSpec& layer, int line) const;

  std::string path;
  std::unique_ptr<const Field> text;
  std::string name;
  // Their names. A layer that works in place makes a new blob of the same name.
  std::vector<std::string> blobs;
  std::vector<Input> inputs;
  std::vector<LayerSpec> layers;             // without the Input layers
  std::vector<Output> outputs;               // what no layer reads, in the order of its making
  std::vector<const Field*> unknown_fields;  // outside the parameters of `layers`
};

Result<Net> ReadNet(std::string_view text, const std::string& path);

// Each name is a blob's or "layer:index". Drops the layers that these do not need.
Status ChooseOutputs(ArrayRef<std::string> names, Net& net);

// One error for them all, if there are any.
Status RefuseUnknownFields(const Net& net, std::vector<const Field*> fields);

}  // namespace openatc::caffe
