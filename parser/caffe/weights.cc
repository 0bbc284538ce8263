#include "parser/caffe/weights.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

#include <algorithm>
#include <climits>
#include <set>
#include <utility>

#include "base/file.h"
#include "base/file_kind.h"
#include "base/quote.h"
#include "parser/caffe/caffemodel.pb.h"

namespace openatc::caffe {
namespace {

using BlobList = google::protobuf::RepeatedPtrField<stored::Blob>;

struct StoredLayer {
  size_t position = 0;  // in the file, from 1
  BlobList* blobs = nullptr;
};

template <typename Values>
Result<Tensor> ToTensor(DimsRef dims, const Values& values) {
  const Result<size_t> bytes = ByteSize(DType::kF32, dims);
  if (!bytes.ok() || *bytes != values.size() * sizeof(float)) {
    return Invalid("a blob of the shape {} has {} values", ToString(dims), values.size())
        .Fix("save the weights again with Caffe, as float or double");
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kF32, dims));
  std::copy(values.begin(), values.end(), tensor.data<float>());
  return tensor;
}

Result<Tensor> DecodeRaw(DimsRef dims, const stored::Blob& blob) {
  constexpr DType kTypes[] = {DType::kF64, DType::kF32, DType::kF16};
  const std::string& bytes = blob.raw_data();
  const auto type = static_cast<uint32_t>(blob.raw_data_type());
  if (!blob.has_raw_data_type() || type >= std::size(kTypes) ||
      bytes.size() % SizeOf(kTypes[type]) != 0) {
    return Invalid("the raw_data of a blob is not DOUBLE, FLOAT or FLOAT16 numbers")
        .Fix("save the weights again with NVCaffe");
  }
  const Dims count = {static_cast<int64_t>(bytes.size() / SizeOf(kTypes[type]))};
  const Tensor raw = Tensor::Copy(kTypes[type], count, bytes.data());
  return raw.dtype() == DType::kF32 ? ToTensor(dims, raw.values<float>())
                                    : ToTensor(dims, raw.ToDoubles());
}

Result<Tensor> Decode(const stored::Blob& blob) {
  const bool is_old =
      blob.has_num() || blob.has_channels() || blob.has_height() || blob.has_width();
  const Dims dims = is_old ? Dims{blob.num(), blob.channels(), blob.height(), blob.width()}
                           : Dims(blob.shape().dim().begin(), blob.shape().dim().end());
  if (!blob.double_data().empty()) return ToTensor(dims, blob.double_data());
  return blob.data().empty() && blob.has_raw_data() ? DecodeRaw(dims, blob)
                                                    : ToTensor(dims, blob.data());
}

Result<Tensor> Decode(const Message& blob) {
  Dims dims = blob.Child("shape").Ints("dim");
  if (blob.Has("num")) {
    dims = {blob.Int("num"), blob.Int("channels"), blob.Int("height"), blob.Int("width")};
  }
  return ToTensor(dims, blob.Floats(blob.Has("double_data") ? "double_data" : "data"));
}

Status Parse(std::string_view bytes, stored::Net& file) {
  if (bytes.size() <= INT_MAX &&
      file.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) &&
      file.layers_size() + file.old_layers_size() > 0) {
    return OkStatus();
  }
  if (const std::optional<FileKind> kind = RecognizeFile(bytes)) {
    return kind->InsteadOf("Caffe weights")
        .Fix("pass the binary .caffemodel file that Caffe's net.save() writes");
  }
  return Invalid("its {} bytes are no Caffe weights: it is cut short, damaged or of another format",
                 bytes.size())
      .Fix("pass the binary .caffemodel file, or download it again");
}

class WeightReader {
 public:
  Result<Weights> Read(const std::string& path, const Net& net) {
    weights_.path = path;
    if (!path.empty()) RETURN_IF_ERROR(Open(path));
    for (const LayerSpec& layer : net.layers) RETURN_IF_ERROR(Assign(layer, net));
    Share(net);
    return std::move(weights_);
  }

 private:
  Status Open(const std::string& path) {
    ASSIGN_OR_RETURN(const MappedFile mapped, MappedFile::Open(path));
    RETURN_IF_ERROR(Parse(mapped.bytes(), file_).At(path));
    const auto add = [&](auto& layer) {
      if (layer.blobs().empty()) return;
      weights_.stored_names.push_back(layer.name());
      stored_[layer.name()] = {weights_.stored_names.size(), layer.mutable_blobs()};
    };
    for (stored::Layer& layer : *file_.mutable_layers()) add(layer);
    for (stored::LayerV1& layer : *file_.mutable_old_layers()) {
      layer.has_v0() ? add(*layer.mutable_v0()) : add(layer);
    }
    return OkStatus();
  }

  Status Assign(const LayerSpec& layer, const Net& net) {
    std::vector<Blob>& blobs = weights_.of_layer[&layer];
    if (const BlobList* stored = stored_.lookup(layer.name).blobs) {
      if (!claimed_.insert(stored).second) {
        return Invalid("an earlier layer has this name, so their weights cannot be told apart")
            .At(net.Place(layer, layer.text->line))
            .Fix("give each layer its own name, and share weights through param { name }");
      }
      for (const stored::Blob& blob : *stored) {
        const Result<Tensor> values = Decode(blob);
        RETURN_IF_ERROR(values.status().At("layer " + Quote(layer.name)).At(weights_.path));
        blobs.push_back({*values});
      }
      return OkStatus();
    }
    Findings findings{.line = layer.text->line};
    for (const Message& blob : Message(layer.text, findings).Children("blobs")) {
      const Result<Tensor> values = Decode(blob);
      RETURN_IF_ERROR(findings.failure.At(net.Place(layer, findings.line)));
      RETURN_IF_ERROR(values.status().At(net.Place(layer, blob.field()->line)));
      blobs.push_back({*values});
    }
    return OkStatus();
  }

  // Caffe copies each stored blob into the shared memory, so the last in the file counts.
  void Share(const Net& net) {
    std::map<std::string, std::pair<size_t, Tensor>> latest;
    llvm::StringSet<> permissive;
    for (const LayerSpec& layer : net.layers) {
      for (const LayerSpec::Param& param : layer.params) {
        if (param.is_permissive) permissive.insert(param.name);
      }
      const size_t position = stored_.lookup(layer.name).position;
      for (const auto [param, blob] : llvm::zip(layer.params, weights_.of_layer[&layer])) {
        if (!param.name.empty() && position >= latest[param.name].first) {
          latest[param.name] = {position, blob.values};
        }
      }
    }
    for (const LayerSpec& layer : net.layers) {
      std::vector<Blob>& blobs = weights_.of_layer[&layer];
      for (size_t i = 0; i < layer.params.size() && i <= blobs.size(); ++i) {
        const auto shared = latest.find(layer.params[i].name);
        if (shared == latest.end()) continue;
        blobs.resize(std::max(blobs.size(), i + 1));
        blobs[i] = {shared->second.second, permissive.contains(shared->first)};
      }
    }
  }

  stored::Net file_;
  llvm::StringMap<StoredLayer> stored_;
  std::set<const BlobList*> claimed_;
  Weights weights_;
};

}  // namespace

Result<Weights> ReadWeights(const std::string& path, const Net& net) {
  return WeightReader().Read(path, net);
}

}  // namespace openatc::caffe
