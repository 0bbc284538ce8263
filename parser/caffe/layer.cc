#include "parser/caffe/layer.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>

#include "base/quote.h"

namespace openatc::caffe {
namespace {

// Old files pad every shape to four dims, and some forks store a vector as [1,C,1,1].
std::optional<Dims> FittedDims(const Blob& blob, const Shape& expected) {
  if (blob.has_any_shape && expected.NumElements() == blob.values.size()) return expected.ToDims();
  Dims dims(blob.values.dims().begin(), blob.values.dims().end());
  if (expected.rank() == 1) llvm::erase_value(dims, 1);
  while (dims.size() > expected.rank() && dims[0] == 1) dims.erase(dims.begin());
  while (dims.size() < expected.rank()) dims.insert(dims.begin(), 1);
  if (ProvablyDiffer(Shape(DimsRef(dims)), expected)) return std::nullopt;
  return dims;
}

std::string Counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

Layer::Layer(Graph& graph, ImportScope& scope, const Resolver& resolver, const LayerSpec& spec,
             const Weights& weights)
    : ImportContext(graph, scope, resolver), spec_(spec), weights_(weights) {
  findings_.line = spec.text->line;
  key = {.framework = Framework::kCaffe, .type = spec.type};
  name = spec.name;
  outputs.resize(spec.tops.size());
  SetPlace(name, spec.type);
}

Message Layer::Param(std::string_view field, std::string_view known) {
  known_fields_ += fmt::format(" {}", field);
  return text().Child(field).Knowing(known);
}

bool Layer::is_training() { return text().Enum("phase", {"TRAIN", "TEST"}, 1) == 0; }

int Layer::Axis(const Message& param, std::string_view field, int64_t fallback) {
  const Shape& shape = input(0)->shape();
  const int64_t axis = param.Int(field, fallback);
  const Result<int> normal = NormalizeAxis(axis, shape.rank());
  if (normal.ok()) return *normal;
  Fail(param.Fail(field, Invalid("{} is {}, but the bottom is {}", field, axis, shape)
                             .Fix("name one of its axes, counting from 0")));
  return 0;
}

Status Layer::MissingBlobs() const {
  if (weights_.path.empty()) {
    return Invalid("the layer has weights, but no file of them is given")
        .Fix("name it, as in --weight=net.caffemodel");
  }
  const auto distance = [&](llvm::StringRef other) { return other.edit_distance(name); };
  const std::vector<std::string>& names = weights_.stored_names;
  return Invalid("{} has no weights for a layer of this name", weights_.path)
      .Fix(names.empty() ? "pass the file that training saved"
                         : "pass the weights of this network, or rename the layer; the nearest "
                           "name there is " +
                               Quote(std::ranges::min(names, {}, distance)));
}

Result<std::vector<Tensor>> Layer::Blobs(ArrayRef<Shape> shapes) {
  constexpr std::string_view kRemedy =
      "correct the layer's parameters or the input shape, or pass the weights of this network";
  has_read_blobs_ = true;
  const ArrayRef<Blob> blobs = stored_blobs();
  const std::string& source = weights_.path.empty() ? "the prototxt" : weights_.path;
  if (blobs.empty() && !shapes.empty()) return MissingBlobs();
  if (blobs.size() != shapes.size()) {
    return Invalid("the layer takes {}, but {} has {}", Counted(shapes.size(), "blob"), source,
                   blobs.size())
        .Fix("check the layer's type and bias_term, or pass the weights of this network");
  }
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < blobs.size(); ++i) {
    const std::optional<Dims> dims = FittedDims(blobs[i], shapes[i]);
    if (!dims) {
      return Invalid("for a bottom of {}, blob {} has to be {}, but {} has {}", input(0)->shape(),
                     i, shapes[i], source, ToString(blobs[i].values.dims()))
          .Fix(kRemedy);
    }
    tensors.push_back(blobs[i].values.Reshaped(*dims));
  }
  return tensors;
}

void Layer::AppendBlobsToInputs() {
  has_read_blobs_ = true;
  for (const Blob& blob : stored_blobs()) inputs.push_back(Constant(blob.values));
}

Value* Layer::Regrouped(Value* x, int begin, int end, ArrayRef<Value*> middle) {
  std::vector<Value*> parts = {Op("Shape", {x}, {{"end", begin}})};
  llvm::append_range(parts, middle);
  parts.push_back(Op("Shape", {x}, {{"start", end}}));
  return Op("Reshape", {x, Op("Concat", parts, {{"axis", 0}})}, {{"allowzero", 1}});
}

void Layer::Require(Value* condition, const Status& otherwise) {
  Value* holds = Op("ReduceMin", {condition}, {{"keepdims", 0}});
  if (!status().ok()) return;
  if (const Tensor* known = holds->constant()) {
    if (known->IntAt(0) == 0) Fail(otherwise);
    return;
  }
  MultiOp("Require", {holds}, 0,
          {{"expected", 1}, {"cause", otherwise.cause()}, {"fix", otherwise.fix()}});
}

Status Layer::ExpectImages() {
  if (input(0)->shape().rank() == 4) return OkStatus();
  return Invalid("the bottom is {}, and needs 4 axes", input(0)->shape());
}

Status Layer::CheckCounts(int num_bottoms, int num_tops) const {
  const auto check = [&](int wanted, int given, std::string_view noun) {
    if (wanted == kAny ? given > 0 : given == wanted) return OkStatus();
    return Invalid("it has {}", Counted(given, noun))
        .Fix(fmt::format("give it {}{}", wanted == kAny ? "at least " : "",
                         Counted(wanted == kAny ? 1 : wanted, noun)));
  };
  RETURN_IF_ERROR(check(num_bottoms, num_inputs(), "bottom"));
  for (const Value* bottom : inputs) {
    if (bottom->shape().has_rank()) continue;
    return Invalid("the rank of the bottom {} is not known", Quote(bottom->name))
        .Fix("give the operator that makes it a shape rule");
  }
  return check(num_tops, num_outputs(), "top");
}

Status Layer::CheckLeftovers() {
  text().Knowing(known_fields_);
  return has_read_blobs_ ? OkStatus() : Blobs({}).status();
}

LayerImporters::LayerImporters(
    std::initializer_list<std::pair<std::string_view, Status (*)(ImportContext&)>> rows) {
  for (const auto& [type, import] : rows) {
    RegisterOrigin(
        {.key = {.framework = Framework::kCaffe, .type = std::string(type)}, .importer = import});
  }
}

}  // namespace openatc::caffe
