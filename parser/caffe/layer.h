// What the importer of one Caffe layer sees. Each file in layers/ has a table of rows:
//
//   const LayerImporters kRows({{"ReLU", Row<Relu>}, {"Concat", Row<Concat, kAny>}});
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "parser/caffe/net.h"
#include "parser/caffe/weights.h"
#include "parser/onnx/importer.h"

namespace openatc::caffe {

// Inputs are the bottoms, and outputs the tops. Mistakes in fields go to findings().
class Layer final : public ImportContext {
 public:
  Layer(Graph& graph, ImportScope& scope, const Resolver& resolver, const LayerSpec& spec,
        const Weights& weights);

  Message text() { return {spec_.text, findings_}; }
  // The layer's message `field`, whose own fields are `known`.
  Message Param(std::string_view field, std::string_view known);
  bool is_training();
  // In [0, rank) of the first bottom.
  int Axis(const Message& param, std::string_view field, int64_t fallback);

  // The learned blobs, which have to be of this number and these shapes.
  Result<std::vector<Tensor>> Blobs(ArrayRef<Shape> shapes);
  // The same unchecked, for a layer whose form depends on them.
  ArrayRef<Blob> stored_blobs() const { return weights_.of_layer.at(&spec_); }
  // Adds all of them to the inputs, as they are.
  void AppendBlobsToInputs();

  Value* Float(double value) { return Scalar(DType::kF32, value); }
  // `x` with `middle` in place of its axes [begin, end). Each is a list of sizes.
  Value* Regrouped(Value* x, int begin, int end, ArrayRef<Value*> middle);
  // Fails the compile if `condition` is known to be false somewhere, and else any run where it is.
  void Require(Value* condition, const Status& otherwise);

  // That the first bottom is [batch,channels,height,width].
  Status ExpectImages();
  Status CheckCounts(int num_bottoms, int num_tops) const;
  // After a built-in importer: looks for fields and blobs that it has left.
  Status CheckLeftovers();
  Findings& findings() { return findings_; }

 private:
  Status MissingBlobs() const;

  const LayerSpec& spec_;
  const Weights& weights_;
  Findings findings_;
  std::string known_fields_{kLayerFields};
  bool has_read_blobs_ = false;
};

inline constexpr int kAny = -1;  // one or more

template <Status (*kImport)(Layer&), int kBottoms = 1, int kTops = 1>
Status Row(ImportContext& context) {
  // Only the Caffe parser looks up Caffe's rows.
  auto& c = static_cast<Layer&>(context);  // NOLINT(*-static-cast-downcast)
  RETURN_IF_ERROR(c.CheckCounts(kBottoms, kTops));
  return kImport(c);
}

struct LayerImporters {
  explicit LayerImporters(
      std::initializer_list<std::pair<std::string_view, Status (*)(ImportContext&)>> rows);
};

}  // namespace openatc::caffe
