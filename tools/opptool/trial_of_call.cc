// An operator's inputs and attributes, as the command line spells them.
#include <llvm/ADT/StringExtras.h>

#include <cmath>
#include <random>
#include <utility>

#include "atc/operators/operator_call.h"
#include "base/quote.h"
#include "graph/data/scalar.h"
#include "tools/omtool/inputs.h"
#include "tools/opptool/trial.h"

namespace openatc::opptool {
namespace {

using llvm::StringRef;

// Odd sizes, so that a wrong stride or a forgotten tail shows.
constexpr int64_t kDefaultDims[] = {2, 3, 5, 7};

SmallVector<StringRef> Items(StringRef list) {
  SmallVector<StringRef> items;
  llvm::SplitString(list, items, "[], ");
  return items;
}

// Floats lie in [-2, 2), and the rest are 0 or 1, which index nearly any axis.
Result<Tensor> MakeUp(DType dtype, DimsRef dims, std::mt19937_64& engine) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, dims));
  const bool is_float = TypeSet{kFloatTypes, kTinyFloatTypes}.Has(dtype);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double uniform = static_cast<double>(engine() >> 11) * 0x1p-53;
    WriteDouble(dtype, tensor.raw(), i, is_float ? 4 * uniform - 2 : std::floor(2 * uniform));
  }
  return tensor;
}

Result<Tensor> FromNumbers(DType dtype, DimsRef dims, ArrayRef<StringRef> items) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, dims));
  if (items.size() != 1 && items.size() != tensor.size()) {
    return Invalid("it has {} values for {} elements", items.size(), tensor.size())
        .Fix("give one for each, or one for all");
  }
  const bool is_float = TypeSet{kFloatTypes, kTinyFloatTypes}.Has(dtype);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const StringRef item = items[i % items.size()];
    if (double real = 0; is_float && llvm::to_float(item, real)) {
      WriteDouble(dtype, tensor.raw(), i, real);
      continue;
    }
    int64_t whole = 0;
    const bool is_whole = llvm::to_integer(item, whole, 10);
    WriteInt(dtype, tensor.raw(), i, whole);
    if (!is_whole || tensor.IntAt(i) != whole) {
      return Invalid("{} is no value of {}", Quote(item), dtype).Fix("correct it, or the type");
    }
  }
  return tensor;
}

// "none", a file, "f32[2,3]", "i64[2]=3,4" or "f32[2,3]=x.bin".
Result<Tensor> ReadInput(const std::string& word, std::mt19937_64& engine) {
  if (word == "none") return Tensor();
  const auto [type, contents] = StringRef(word).split('=');
  const auto [element, sizes] = type.split('[');
  if (!type.contains('[') || type.back() != ']') return ReadTensor(word);
  const std::optional<DType> dtype = DTypeNamed(element);
  if (!dtype || !kRealTypes.Has(*dtype)) {
    return Invalid("{} is no type of numbers", Quote(element))
        .Fix("use one of " + kRealTypes.ToString());
  }
  Dims dims;
  for (const StringRef size : Items(sizes)) {
    if (llvm::to_integer(size, dims.emplace_back(), 10) && dims.back() >= 0) continue;
    return Invalid("{} is no size", Quote(size)).Fix("write the type as in f32[2,3]");
  }
  const SmallVector<StringRef> items = Items(contents);
  if (items.empty()) return MakeUp(*dtype, dims, engine);
  if (double number = 0; llvm::to_float(items[0], number)) return FromNumbers(*dtype, dims, items);
  return ReadTensor(contents.str(), Type::OfTensor(*dtype, Shape(dims)));
}

// Float32 if the port allows it.
DType DefaultType(const OpDef& def, const PortDef& port) {
  for (const auto& [symbol, types] : def.symbols) {
    for (int number = 1; number < kNumDTypes && symbol == port.type; ++number) {
      const auto dtype = static_cast<DType>(number);
      if (types.Has(dtype) && kRealTypes.Has(dtype)) return dtype;
    }
  }
  return DTypeNamed(port.type).value_or(DType::kF32);
}

Result<std::vector<Tensor>> ReadInputs(const Arguments& arguments, const ListedOperator& op) {
  ASSIGN_OR_RETURN(const int seed, arguments.Count("seed", 0));
  std::mt19937_64 engine(seed);
  std::vector<Tensor> inputs;
  for (const std::string& word : ArrayRef(arguments.words).drop_front()) {
    const Result<Tensor> input = ReadInput(word, engine);
    RETURN_IF_ERROR(input.status().At(fmt::format("input {}", inputs.size())));
    inputs.push_back(*input);
  }
  if (!inputs.empty()) return inputs;
  for (const PortDef& port : op.has_signature ? op.def.inputs : std::vector<PortDef>(1)) {
    inputs.emplace_back();
    const DType dtype = DefaultType(op.def, port);
    if (port.arity == Arity::kOptional || !kRealTypes.Has(dtype)) continue;
    ASSIGN_OR_RETURN(inputs.back(), MakeUp(dtype, kDefaultDims, engine));
  }
  while (!inputs.empty() && !inputs.back().defined()) inputs.pop_back();
  return inputs;
}

std::optional<int64_t> AsInt(StringRef item, bool may_be_type) {
  if (int64_t number = 0; llvm::to_integer(item, number, 10)) return number;
  if (item.lower() == "true" || item.lower() == "false") return item.lower() == "true";
  const std::optional<DType> dtype = may_be_type ? DTypeNamed(item) : std::nullopt;
  return dtype ? std::optional(static_cast<int64_t>(*dtype)) : std::nullopt;
}

// ["a b", "c,d"], with the escapes of Quote.
Result<Attribute> ReadQuotedTexts(StringRef list) {
  std::vector<std::string> texts;
  std::string_view rest = list.drop_front();
  while (true) {
    rest = StringRef(rest).ltrim(", ");
    if (rest == "]") return Attribute(std::move(texts));
    Result<std::string> text = ParseName(rest);
    RETURN_IF_ERROR(text.status().At("--attr").Fix(R"(write a list of texts as ["a b","c"])"));
    texts.push_back(*std::move(text));
  }
}

// The declared kind decides, or else the look of the text.
Result<Attribute> ReadAttribute(StringRef text, std::optional<AttrKind> kind) {
  if (text.size() >= 2 && text.front() == '"' && text.back() == '"') {
    return text.drop_front().drop_back().str();
  }
  if (kind == AttrKind::kString) return text.str();
  if (text.startswith("[\"")) return ReadQuotedTexts(text);
  if (kind == AttrKind::kTensor || std::string_view(text).ends_with(".npy")) {
    ASSIGN_OR_RETURN(Tensor tensor, ReadTensor(text.str()));
    return tensor;
  }
  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
  for (const StringRef item : Items(text)) {
    strings.push_back(item.str());
    if (kind == AttrKind::kListString) continue;
    const bool may_be_type = kind == AttrKind::kInt || kind == AttrKind::kListInt;
    if (const std::optional<int64_t> number = AsInt(item, may_be_type)) ints.push_back(*number);
    if (float number = 0; llvm::to_float(item, number)) floats.push_back(number);
  }
  const bool is_list = strings.size() != 1 || text.contains('[') || kind >= AttrKind::kListInt;
  if (ints.size() == strings.size()) return is_list ? Attribute(ints) : Attribute(ints[0]);
  if (floats.size() == strings.size()) return is_list ? Attribute(floats) : Attribute(floats[0]);
  return is_list ? Attribute(strings) : Attribute(strings[0]);
}

Result<Attributes> ReadAttributes(const Arguments& arguments, const OpDef& def) {
  Attributes attrs;
  for (const std::string& word : arguments.All("attr")) {
    const auto [name, text] = StringRef(word).split('=');
    if (name.empty() || name.size() == word.size() || attrs.Has(name)) {
      return Invalid("{} is no new NAME=VALUE", Quote(word))
          .At("--attr")
          .Fix("give each once, as in --attr alpha=0.5");
    }
    std::optional<AttrKind> kind;
    for (const AttrDef& attr : def.attrs) {
      if (attr.name == name) kind = attr.kind;
    }
    ASSIGN_OR_RETURN(Attribute value, ReadAttribute(text, kind));
    attrs.Set(name, std::move(value));
  }
  return attrs;
}

}  // namespace

Result<Trial> TrialOfCall(const Arguments& arguments, const Resolver& resolver) {
  RETURN_IF_ERROR(arguments.Refuse({"node", "input_shape", "weight"}, "without a model"));
  for (const Flag& flag : omtool::kImageFlags) {
    RETURN_IF_ERROR(arguments.Refuse({flag.name}, "without a model"));
  }
  if (arguments.words.empty()) {
    return Invalid("no operator is named").At("opptool").Fix("give its name, or --model=FILE");
  }
  ASSIGN_OR_RETURN(const ListedOperator op, FindOperator(resolver, arguments.words[0]));
  Trial trial{.name = op.def.name};
  OperatorCall call;
  ASSIGN_OR_RETURN(call.num_outputs, arguments.Count("num_outputs", 0));
  ASSIGN_OR_RETURN(call.attrs, ReadAttributes(arguments, op.def));
  ASSIGN_OR_RETURN(trial.operands, ReadInputs(arguments, op));
  for (const Tensor& operand : trial.operands) {
    call.inputs.push_back(operand.defined() ? std::optional(Type::Of(operand)) : std::nullopt);
    if (operand.defined()) trial.inputs.push_back(operand);
  }
  trial.attrs = call.attrs;
  for (const AttrDef& attr : op.def.attrs) {
    const Attribute* given = call.attrs.Find(attr.name);
    if (given == nullptr && attr.default_value) trial.attrs.Set(attr.name, *attr.default_value);
  }
  trial.make_program = [op, call](const Resolver& given) { return ImportCall(given, op, call); };
  return trial;
}

}  // namespace openatc::opptool
