// Looking keys up, and moving between maps and tensors: the parts of ai.onnx.ml's encoders.
#include <bit>
#include <cmath>
#include <unordered_map>

#include "register/definition/reg_op.h"

namespace openatc {
namespace {

constexpr TypeSet kKeyTypes{kIntegerTypes, DType::kF32, DType::kF64, DType::kString};

// Positions of keys. Of equal keys the last counts. All NaNs are one key, and so are both zeros.
class KeyTable {
 public:
  explicit KeyTable(Tensor keys) : keys_(std::move(keys)) {
    for (int64_t i = 0; i < keys_.size(); ++i) {
      (IsText(keys_) ? texts_[keys_.data<std::string_view>()[i]] : numbers_[Bits(keys_, i)]) = i;
    }
  }

  // The number of keys, for one that is absent.
  int64_t Find(const Tensor& tensor, int64_t index) const {
    const auto find = [&](const auto& positions, const auto& key) {
      const auto found = positions.find(key);
      return found != positions.end() ? found->second : keys_.size();
    };
    return IsText(tensor) ? find(texts_, tensor.data<std::string_view>()[index])
                          : find(numbers_, Bits(tensor, index));
  }

 private:
  static bool IsText(const Tensor& tensor) { return tensor.dtype() == DType::kString; }

  static int64_t Bits(const Tensor& tensor, int64_t index) {
    if (kIntegerTypes.Has(tensor.dtype())) return tensor.IntAt(index);
    const double value = tensor.DoubleAt(index);
    return std::isnan(value) ? -1 : value == 0 ? 0 : std::bit_cast<int64_t>(value);
  }

  Tensor keys_;
  std::unordered_map<std::string_view, int64_t> texts_;
  std::unordered_map<int64_t, int64_t> numbers_;
};

const Tensor& KeysOf(const Attributes& attrs) { return attrs.Get("keys").AsTensor(); }

Result<std::shared_ptr<void>> MakeTable(const Node& node) {
  const Tensor& keys = KeysOf(node.attrs);
  if (!kKeyTypes.Has(keys.dtype())) return NoKernelFor(keys.dtype());
  return std::make_shared<KeyTable>(keys);
}

Status CheckKeyType(const InferContext& c, DType given) {
  const DType dtype = KeysOf(c.attrs()).dtype();
  for (const TypeSet family : {kIntegerTypes, kFloatTypes, TypeSet(DType::kString)}) {
    if (family.Has(dtype) && family.Has(given)) return OkStatus();
  }
  return Invalid("the input has keys of type {}, and the node's are {}", given, dtype)
      .Fix("give the node its keys in the attribute for the input's type");
}

Status InferFindType(InferContext& c) { return CheckKeyType(c, c.dtype(0)); }

Status RunFind(RunContext& c) {
  for (int64_t i = 0; i < c.input(0).size(); ++i) {
    c.output<int64_t>(0)[i] = c.state<KeyTable>().Find(c.input(0), i);
  }
  return OkStatus();
}

REG_OP(FindKeys)
    .Doc("The position of each element among `keys`, or the number of keys.")
    .INPUT(x, "T")
    .OUTPUT(positions, "i64")
    .REQUIRED_ATTR(keys, Tensor)
    .DATATYPE(T, kKeyTypes)
    .InferType(InferFindType)
    .Infer(SameShape)
    .State(MakeTable)
    .Kernel(RunFind);

Status InferMapItems(InferContext& c) {
  const Type& map = c.type(0);
  if (map.kind != ValueKind::kMap || map.is_optional) {
    return Invalid("the input is {}", map).Fix("give the node a map");
  }
  c.output(0) = Type::OfTensor(map.key_dtype, Shape::OfRank(1));
  c.output(1) = Type::OfTensor(map.dtype, Shape::OfRank(1));
  return OkStatus();
}

Status RunMapItems(RunContext& c) {
  RETURN_IF_ERROR(c.SetOutput(0, c.input_datum(0).keys()));
  return c.SetOutput(1, c.input_datum(0).values());
}

REG_OP(MapItems)
    .Doc("The keys and the values of a map, as two tensors.")
    .INPUT(map, "")
    .OUTPUT(keys, "")
    .OUTPUT(values, "")
    .SizesOutputs()
    .InferType(InferMapItems)
    .Kernel(RunMapItems);

Status InferZipType(InferContext& c) {
  c.output(0) = {.kind = ValueKind::kMapSequence,
                 .dtype = DType::kF32,
                 .shape = Shape(),
                 .key_dtype = KeysOf(c.attrs()).dtype()};
  return OkStatus();
}

Status InferZip(InferContext& c) {
  const Tensor& keys = KeysOf(c.attrs());
  if (keys.rank() == 1 && keys.size() > 0 && c.shape(0).rank() > 0 &&
      !ProvablyDiffer(c.shape(0)[-1], keys.size())) {
    return OkStatus();
  }
  return Invalid("the input is {}, and there are {} labels", c.shape(0), keys.size())
      .Fix("give one label for each column");
}

Status RunZip(RunContext& c) {
  const Tensor& keys = KeysOf(c.attrs());
  ASSIGN_OR_RETURN(const Tensor values, c.input(0).Clone());
  std::vector<Datum> maps;
  for (int64_t start = 0; start < values.size(); start += keys.size()) {
    maps.push_back(Datum::Map(keys, Tensor::View(DType::kF32, keys.dims(),
                                                 values.data<float>() + start, values.owner())));
  }
  return c.SetOutput(0, Datum::Sequence(std::move(maps)));
}

REG_OP(ZipMap)
    .Doc("For each row, a map from the class labels to its values.")
    .INPUT(X, "f32")
    .OUTPUT(Z, "")
    .REQUIRED_ATTR(keys, Tensor)
    .InferType(InferZipType)
    .Infer(InferZip)
    .Kernel(RunZip);

}  // namespace
}  // namespace openatc
