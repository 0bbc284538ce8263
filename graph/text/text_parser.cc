#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/quote.h"
#include "graph/data/scalar.h"
#include "graph/ir/limits.h"
#include "graph/text/text.h"

namespace openatc {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : whole_(text), text_(text) {}

  Result<std::unique_ptr<Graph>> ParseAll() {
    Result<std::unique_ptr<Graph>> graph = ParseOneGraph(0);
    if (graph.ok() && Rest().empty()) return graph;
    const Status failure =
        graph.ok() ? Invalid("text follows the end of the graph") : graph.status();
    const std::string_view done = whole_.substr(0, whole_.size() - text_.size());
    return failure.At(fmt::format("line {}", 1 + std::count(done.begin(), done.end(), '\n')))
        .Fix("docs/architecture.md describes the text form");
  }

 private:
  using Scope = std::unordered_map<std::string, Value*>;

  // Skips spaces and comments.
  std::string_view& Rest() {
    while (true) {
      text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size()));
      if (!text_.starts_with("//")) return text_;
      text_.remove_prefix(std::min(text_.find('\n'), text_.size()));
    }
  }

  bool Sees(std::string_view token) {
    if (!Rest().starts_with(token)) return false;
    const char next = token.size() < text_.size() ? text_[token.size()] : ' ';
    return !llvm::isAlpha(token.back()) || !(llvm::isAlnum(next) || next == '_');
  }

  bool Eat(std::string_view token) {
    if (!Sees(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  Status Expect(std::string_view token) {
    return Eat(token) ? OkStatus() : Invalid("expected \"{}\"", token);
  }

  // Items between commas, up to and including `close`.
  Status List(std::string_view close, llvm::function_ref<Status()> item) {
    if (Eat(close)) return OkStatus();
    do {
      RETURN_IF_ERROR(item());
    } while (Eat(","));
    return Expect(close);
  }

  template <typename T>
  Result<T> Number() {
    T value{};
    Rest();
    const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), value);
    if (error != std::errc()) return Invalid("expected a number");
    text_.remove_prefix(end - text_.data());
    return value;
  }

  Result<std::string> ValueName() {
    RETURN_IF_ERROR(Expect("%"));
    return ParseName(text_);
  }

  Result<Value*> Reference(const Scope& scope) {
    ASSIGN_OR_RETURN(const std::string name, ValueName());
    const auto found = scope.find(name);
    if (found == scope.end()) return Invalid("%{} is not defined", name);
    return found->second;
  }

  static Status Define(Scope& scope, const std::string& name, Value* value) {
    value->name = name;
    return scope.emplace(name, value).second ? OkStatus() : Invalid("%{} is defined twice", name);
  }

  Result<DType> ElementType() {
    ASSIGN_OR_RETURN(const std::string name, ParseName(Rest()));
    if (const std::optional<DType> dtype = DTypeNamed(name)) return *dtype;
    return Invalid("{} is not an element type", name);
  }

  Result<Type> TensorType() {
    ASSIGN_OR_RETURN(const DType dtype, ElementType());
    if (Eat("[*]")) return Type::OfTensor(dtype, Shape::Unranked());
    Shape shape;
    RETURN_IF_ERROR(Expect("["));
    RETURN_IF_ERROR(List("]", [&]() -> Status {
      ASSIGN_OR_RETURN(const Dim dim, Dim::Parse(Rest()));
      if (dim.is_constant() && dim.value() < 0) return Invalid("a size cannot be {}", dim);
      shape.push_back(dim);
      return OkStatus();
    }));
    return Type::OfTensor(dtype, shape);
  }

  Result<Type> AnyType() {
    const bool is_optional = Eat("optional<");
    const bool is_sequence = Eat("seq<");
    const bool is_map = Eat("map<");
    DType key_dtype = DType::kUndefined;
    if (is_map) {
      ASSIGN_OR_RETURN(key_dtype, ElementType());
      RETURN_IF_ERROR(Expect(","));
    }
    ASSIGN_OR_RETURN(Type type, TensorType());
    for (const bool is_open : {is_map, is_sequence, is_optional}) {
      if (is_open) RETURN_IF_ERROR(Expect(">"));
    }
    type.is_optional = is_optional;
    type.key_dtype = key_dtype;
    if (is_map) type.kind = is_sequence ? ValueKind::kMapSequence : ValueKind::kMap;
    if (is_sequence && !is_map) type.kind = ValueKind::kSequence;
    return type;
  }

  Status Element(Tensor& tensor, int64_t index) {
    const DType dtype = tensor.dtype();
    if (dtype == DType::kString) {
      ASSIGN_OR_RETURN(const std::string text, ParseName(Rest()));
      tensor.SetString(index, text);
    } else if (dtype == DType::kU64) {
      ASSIGN_OR_RETURN(tensor.data<uint64_t>()[index], Number<uint64_t>());
    } else if (kIntegerTypes.Has(dtype)) {
      ASSIGN_OR_RETURN(const int64_t value, Number<int64_t>());
      WriteInt(dtype, tensor.raw(), index, value);
    } else {
      // A complex number is two reals with a space between them.
      const int parts = kComplexTypes.Has(dtype) ? 2 : 1;
      const DType part_dtype = parts == 1             ? dtype
                               : dtype == DType::kC64 ? DType::kF32
                                                      : DType::kF64;
      for (int part = 0; part < parts; ++part) {
        ASSIGN_OR_RETURN(const double value, Number<double>());
        WriteDouble(part_dtype, tensor.raw(), parts * index + part, value, /*saturate=*/false);
      }
    }
    return OkStatus();
  }

  void FillRandomly(Tensor& tensor) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      random_state_ = random_state_ * 6364136223846793005U + 1442695040888963407U;
      WriteDouble(tensor.dtype(), tensor.raw(), i,
                  static_cast<double>(random_state_ >> 40) * 0x1p-23 - 1);
    }
  }

  Result<Tensor> Literal() {
    ASSIGN_OR_RETURN(const Type type, TensorType());
    if (!type.shape.is_static()) return Invalid("a constant needs a static shape");
    ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type.dtype, type.shape.ToDims()));
    if (kRealTypes.Has(type.dtype) && Eat("random")) {
      FillRandomly(tensor);
      return tensor;
    }
    int64_t count = 0;
    const auto wrong_count = [&] { return Invalid("{} holds {} values", type, tensor.size()); };
    RETURN_IF_ERROR(Expect("{"));
    RETURN_IF_ERROR(List(
        "}", [&] { return count < tensor.size() ? Element(tensor, count++) : wrong_count(); }));
    if (count != tensor.size() && count != 1) return wrong_count();
    for (const size_t size = SizeOf(type.dtype); count < tensor.size(); ++count) {
      std::memcpy(tensor.raw() + count * size, tensor.raw(), size);
    }
    return tensor;
  }

  Result<Attribute> SingleAttribute() {
    if (Sees("\"")) {
      ASSIGN_OR_RETURN(std::string text, ParseName(text_));
      return text;
    }
    const std::string_view token = text_.substr(0, text_.find_first_of(",[]} \n"));
    if (DTypeNamed(token)) {
      ASSIGN_OR_RETURN(Tensor tensor, Literal());
      return tensor;
    }
    if (token.find_first_of(".en") != std::string_view::npos) {
      ASSIGN_OR_RETURN(const double value, Number<double>());
      return value;
    }
    ASSIGN_OR_RETURN(const int64_t value, Number<int64_t>());
    return value;
  }

  Result<Attribute> AnyAttribute() {
    if (Eat("ListFloat[]")) return std::vector<float>();
    if (Eat("ListString[]")) return std::vector<std::string>();
    if (Eat("ListTensor[]")) return std::vector<Tensor>();
    if (!Eat("[")) return SingleAttribute();
    std::vector<int64_t> ints;
    std::vector<float> numbers;
    std::vector<std::string> strings;
    std::vector<Tensor> tensors;
    RETURN_IF_ERROR(List("]", [&]() -> Status {
      ASSIGN_OR_RETURN(const Attribute item, SingleAttribute());
      if (item.kind() == AttrKind::kInt) ints.push_back(item.Int());
      if (item.kind() == AttrKind::kInt) numbers.push_back(static_cast<float>(item.Int()));
      if (item.kind() == AttrKind::kFloat) numbers.push_back(item.Float());
      if (item.kind() == AttrKind::kString) strings.push_back(item.String());
      if (item.kind() == AttrKind::kTensor) tensors.push_back(item.AsTensor());
      return OkStatus();
    }));
    if (!numbers.empty() + !strings.empty() + !tensors.empty() > 1) {
      return Invalid("a list mixes kinds of value");
    }
    if (!strings.empty()) return strings;
    if (!tensors.empty()) return tensors;
    if (numbers.size() > ints.size()) return numbers;
    return ints;
  }

  // All that follows a node's inputs.
  Status NodeDetails(Node& node, int depth) {
    if (Eat("{")) {
      RETURN_IF_ERROR(List("}", [&]() -> Status {
        ASSIGN_OR_RETURN(const std::string name, ParseName(Rest()));
        RETURN_IF_ERROR(Expect("="));
        ASSIGN_OR_RETURN(Attribute value, AnyAttribute());
        node.attrs.Set(name, std::move(value));
        return OkStatus();
      }));
    }
    if (Eat(":")) {
      for (Value* output : node.outputs()) {
        if (output->output_index() > 0) RETURN_IF_ERROR(Expect(","));
        ASSIGN_OR_RETURN(output->type, AnyType());
      }
    }
    if (Eat("on")) {
      ASSIGN_OR_RETURN(node.device, ParseName(Rest()));
    }
    if (Eat("at")) {
      ASSIGN_OR_RETURN(node.name, ParseName(Rest()));
    }
    while (Sees("graph")) {
      ASSIGN_OR_RETURN(std::unique_ptr<Graph> graph, ParseOneGraph(depth + 1));
      node.subgraphs.push_back({graph->name, std::move(graph)});
    }
    return OkStatus();
  }

  Status Statement(Graph& graph, Scope& scope, int depth) {
    std::vector<std::string> results;
    RETURN_IF_ERROR(List("=", [&]() -> Status {
      ASSIGN_OR_RETURN(results.emplace_back(), ValueName());
      return OkStatus();
    }));
    if (results.size() == 1 && Eat("const")) {
      ASSIGN_OR_RETURN(Tensor tensor, Literal());
      return Define(scope, results[0], graph.AddConstant(std::move(tensor)));
    }
    const OpSet set = Eat("ge::") ? OpSet::kCustom : OpSet::kBuiltin;
    ASSIGN_OR_RETURN(const std::string op, ParseName(Rest()));
    std::vector<Value*> inputs;
    RETURN_IF_ERROR(Expect("("));
    RETURN_IF_ERROR(List(")", [&]() -> Status {
      inputs.push_back(nullptr);
      if (Eat("none")) return OkStatus();
      ASSIGN_OR_RETURN(inputs.back(), Reference(scope));
      return OkStatus();
    }));
    Node* node = graph.AddNode(set, op, inputs, static_cast<int>(results.size()));
    for (Value* output : node->outputs()) {
      RETURN_IF_ERROR(Define(scope, results[output->output_index()], output));
    }
    return NodeDetails(*node, depth);
  }

  Result<std::unique_ptr<Graph>> ParseOneGraph(int depth) {
    if (depth > kMaxNesting) return Invalid("graphs are nested more than {} deep", kMaxNesting);
    auto graph = std::make_unique<Graph>();
    Scope scope;
    RETURN_IF_ERROR(Expect("graph"));
    RETURN_IF_ERROR(Expect("@"));
    ASSIGN_OR_RETURN(graph->name, ParseName(text_));
    RETURN_IF_ERROR(Expect("("));
    RETURN_IF_ERROR(List(")", [&]() -> Status {
      ASSIGN_OR_RETURN(const std::string name, ValueName());
      RETURN_IF_ERROR(Expect(":"));
      ASSIGN_OR_RETURN(Type type, AnyType());
      return Define(scope, name, graph->AddInput(name, std::move(type)));
    }));
    RETURN_IF_ERROR(Expect("{"));
    while (!Eat("return")) RETURN_IF_ERROR(Statement(*graph, scope, depth));
    RETURN_IF_ERROR(List("}", [&]() -> Status {
      ASSIGN_OR_RETURN(Value * value, Reference(scope));
      std::string name = value->name;
      if (Eat("as")) {
        ASSIGN_OR_RETURN(name, ParseName(Rest()));
      }
      graph->AddOutput(std::move(name), value);
      return OkStatus();
    }));
    return graph;
  }

  std::string_view whole_;
  std::string_view text_;
  uint64_t random_state_ = 1;
};

}  // namespace

Result<std::unique_ptr<Graph>> ParseGraph(std::string_view text) { return Parser(text).ParseAll(); }

}  // namespace openatc
