#include "plugin/python/calls.h"

#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "plugin/ge/node_form.h"

namespace openatc {
namespace {

using Json = nlohmann::json;

struct Reply {
  const std::string& Part(const Json& position) const { return parts->at(position.get<size_t>()); }

  Json header;
  std::shared_ptr<const std::vector<std::string>> parts;
};

// It borrows the text and tensors that it is given.
class Request {
 public:
  // `callback` names the code that it runs, in case the host cannot.
  explicit Request(const char* verb, std::string_view callback = "") : callback_(callback) {
    header_["do"] = verb;
  }

  Json& operator[](const char* key) { return header_[key]; }

  size_t Add(std::string_view bytes) {
    parts_.push_back(bytes);
    return parts_.size() - 1;
  }

  void SetInputs(InputTensors inputs) {
    Json& list = header_["inputs"] = Json::array();
    for (const Tensor* input : inputs) list.push_back(input ? AddTensor(*input) : Json());
  }

  void SetAttrs(const Attributes& attrs) {
    Json& list = header_["attrs"] = Json::array();
    for (const auto& [name, value] : attrs) {
      if (name == kPythonLiteralsAttr && value.kind() == AttrKind::kString) {
        header_["literals"] = Add(value.String());
      }
      if (IsBookkeeping(name)) continue;
      list.push_back(Encode(value));
      list.back()["name"] = name;
    }
  }

  // `read` may throw where the reply lacks what it looks for.
  Status Send(PythonHost& host, FunctionRef<Status(const Reply&)> read) {
    header_["drop"] = host.TakeDropped();
    const std::string text = header_.dump(-1, ' ', false, Json::error_handler_t::replace);
    parts_[0] = text;
    Result<std::vector<std::string>> parts = host.Exchange(parts_);
    RETURN_IF_ERROR(parts.status().At(callback_));
    try {
      const Reply reply{Json::parse(parts->at(0)),
                        std::make_shared<const std::vector<std::string>>(*std::move(parts))};
      if (!reply.header.contains("cause")) return read(reply);
      return Status(Code::kPlugin, reply.header["cause"].get<std::string>())
          .Fix(reply.header.at("fix").get<std::string>());
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& exception) {
      return Error(Code::kPlugin, "Python's reply cannot be read: {}", exception.what())
          .Fix("check that the operator leaves OpenATC's own modules and files alone");
    }
  }

 private:
  Json AddTensor(const Tensor& tensor) {
    Json item;
    item["type"] = static_cast<int>(tensor.dtype());
    item["dims"] = tensor.dims().vec();
    item["part"] = Add({tensor.raw<char>(), tensor.bytes()});
    return item;
  }

  Json Encode(const Attribute& value) {
    const bool is_list = value.kind() >= AttrKind::kListInt;
    Json item;
    item["is_list"] = is_list;
    Json& values = item["values"] = Json::array();
    switch (value.kind()) {
      case AttrKind::kInt:
      case AttrKind::kListInt:
        item["kind"] = "int";
        values = is_list ? value.Ints().vec() : std::vector{value.Int()};
        break;
      case AttrKind::kFloat:
      case AttrKind::kListFloat:
        item["kind"] = "float";
        // As the shortest text, so that 0.1 is 0.1 in Python too.
        for (const float number : is_list ? value.Floats().vec() : std::vector{value.Float()}) {
          values.push_back(fmt::format("{}", number));
        }
        break;
      case AttrKind::kString:
      case AttrKind::kListString:
        item["kind"] = "str";
        for (const std::string& text : is_list ? value.Strings() : ArrayRef(value.String())) {
          values.push_back(Add(text));
        }
        break;
      case AttrKind::kTensor:
      case AttrKind::kListTensor:
        item["kind"] = "tensor";
        for (const Tensor& tensor : is_list ? value.Tensors() : ArrayRef(value.AsTensor())) {
          values.push_back(AddTensor(tensor));
        }
        break;
    }
    return item;
  }

  std::string_view callback_;
  Json header_;
  std::vector<std::string_view> parts_ = {""};
};

Status ReadResults(const Reply& reply, std::vector<Tensor>& results) {
  for (const Json& item : reply.header.at("results")) {
    ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(item.at("type").get<int64_t>()));
    const auto dims = item.at("dims").get<std::vector<int64_t>>();
    const std::string& bytes = reply.Part(item.at("part"));
    ASSIGN_OR_RETURN(const size_t size, ByteSize(dtype, dims));
    if (size != bytes.size() || dtype == DType::kString) return Invalid("a result is damaged");
    results.push_back(Tensor::View(dtype, dims, bytes.data(), reply.parts));
  }
  return OkStatus();
}

std::vector<PortDef> ReadPorts(const Json& list) {
  std::vector<PortDef> ports;
  for (const Json& port : list) {
    ports.push_back({port.at(0).get<std::string>(), static_cast<Arity>(port.at(1).get<int>())});
  }
  return ports;
}

template <typename T>
Attribute ReadDefault(const Reply& reply, const Json& texts, bool is_list) {
  std::vector<T> values;
  for (const Json& item : texts) {
    if constexpr (std::is_same_v<T, std::string>) {
      values.push_back(reply.Part(item));
    } else {
      const auto text = item.get<std::string>();
      const auto outcome =
          std::from_chars(text.data(), text.data() + text.size(), values.emplace_back());
      if (outcome.ec != std::errc())
        throw std::range_error("the default " + text + " does not fit");
    }
  }
  return is_list ? Attribute(std::move(values)) : Attribute(values.at(0));
}

AttrDef ReadAttr(const Reply& reply, const Json& item) {
  const auto kind = item.at("kind").get<std::string>();
  const bool is_list = item.at("is_list").get<bool>();
  AttrDef attr{item.at("name").get<std::string>(), is_list ? AttrKind::kListInt : AttrKind::kInt,
               item.at("is_required").get<bool>()};
  auto* read = ReadDefault<int64_t>;
  if (kind == "float") {
    attr.kind = is_list ? AttrKind::kListFloat : AttrKind::kFloat;
    read = ReadDefault<float>;
  } else if (kind == "str") {
    attr.kind = is_list ? AttrKind::kListString : AttrKind::kString;
    read = ReadDefault<std::string>;
  }
  if (item.contains("values")) attr.default_value = read(reply, item["values"], is_list);
  return attr;
}

PythonOperator ReadOperator(const Reply& reply, const Json& item) {
  PythonOperator op;
  op.id = item.at("id").get<int64_t>();
  op.file = reply.Part(item.at("file"));
  op.place = fmt::format("{}:{}", op.file, item.at("line").get<int>());
  op.has_shape_rule = item.at("has_shape_rule").get<bool>();
  op.def.name = item.at("name").get<std::string>();
  op.def.doc = item.at("doc").get<std::string>();
  op.def.is_pure = item.at("is_pure").get<bool>();
  op.def.inputs = ReadPorts(item.at("inputs"));
  op.def.outputs = ReadPorts(item.at("outputs"));
  for (const Json& attr : item.at("attrs")) {
    op.def.attrs.push_back(ReadAttr(reply, attr));
    if (attr.at("kind").get<std::string>() == "bool")
      op.bool_attrs.push_back(op.def.attrs.back().name);
  }
  return op;
}

Json DescribeInput(InputTypes inputs, size_t index) {
  const Type& type = *inputs[index];
  Json item;
  item["type"] = static_cast<int>(type.dtype);
  Json& dims = item["dims"] = type.shape.has_rank() ? Json::array() : Json();
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    const Dim dim = type.shape[axis];
    dims.push_back(dim.is_constant() ? Json(dim.value()) : Json(FormulaOfDim(inputs, index, axis)));
  }
  return item;
}

std::string CallbackText(std::string_view callback, const PythonOperator& op) {
  return fmt::format("{} of {} ({})", callback, op.def.name, op.place);
}

std::string TypesText(InputTensors inputs) {
  std::string text;
  for (const Tensor* input : inputs) {
    text += (text.empty() ? "" : ", ") + (input == nullptr ? "None" : input->TypeText());
  }
  return text.empty() ? "no inputs" : text;
}

}  // namespace

Status LoadPythonFiles(PythonHost& host, ArrayRef<std::string> paths,
                       std::string_view working_dir) {
  Request request("load");
  request["working_dir"] = request.Add(working_dir);
  for (const std::string& path : paths) request["files"].push_back(request.Add(path));
  return request.Send(host, [](const Reply&) { return OkStatus(); });
}

Result<std::vector<PythonOperator>> DescribePythonOperators(PythonHost& host, int64_t first) {
  Request request("list");
  request["first"] = first;
  std::vector<PythonOperator> operators;
  RETURN_IF_ERROR(request.Send(host, [&](const Reply& reply) {
    for (const Json& item : reply.header.at("operators")) {
      operators.push_back(ReadOperator(reply, item));
    }
    return OkStatus();
  }));
  return operators;
}

Result<std::vector<DeclaredOutput>> AskPythonRules(const PythonOperator& op, InputTypes inputs,
                                                   const Attributes& attrs, int num_outputs) {
  const std::string callback = CallbackText("the rules", op);
  Request request("infer", callback);
  request["operator"] = op.id;
  request["outputs"] = num_outputs;
  request.SetAttrs(attrs);
  request["inputs"] = Json::array();
  for (size_t i = 0; i < inputs.size(); ++i) {
    request["inputs"].push_back(inputs[i] == nullptr ? Json() : DescribeInput(inputs, i));
  }
  std::vector<DeclaredOutput> outputs;
  RETURN_IF_ERROR(request.Send(*op.host, [&](const Reply& reply) {
    for (int i = 0; i < num_outputs; ++i) {
      const Result<DType> dtype = DTypeNumbered(reply.header.at("types").at(i).get<int64_t>());
      outputs.push_back({dtype.ok() ? *dtype : DType::kUndefined,
                         reply.header.at("shapes").at(i).get<std::string>()});
    }
    return OkStatus();
  }));
  return outputs;
}

Result<std::vector<Tensor>> CallPythonFunction(PythonHost& host, std::string_view name,
                                               InputTensors inputs, const Attributes& attrs) {
  Request request("call", name);
  request["function"] = request.Add(name);
  request.SetInputs(inputs);
  request.SetAttrs(attrs);
  std::vector<Tensor> results;
  RETURN_IF_ERROR(
      request.Send(host, [&](const Reply& reply) { return ReadResults(reply, results); }));
  return results;
}

Result<std::unique_ptr<PythonInstance>> PythonInstance::Create(const PythonOperator& op,
                                                               const Attributes& attrs) {
  const Attribute* method = attrs.Find(kPythonMethodAttr);
  const bool has_method = method != nullptr && method->kind() == AttrKind::kString;
  const std::string_view name = has_method ? std::string_view(method->String()) : "compute";
  const std::string callback = CallbackText("the constructor", op);
  Request request("create", callback);
  request["operator"] = op.id;
  request["method"] = request.Add(name);
  request.SetAttrs(attrs);
  int64_t id = 0;
  RETURN_IF_ERROR(request.Send(*op.host, [&](const Reply& reply) {
    id = reply.header.at("instance").get<int64_t>();
    return OkStatus();
  }));
  return std::unique_ptr<PythonInstance>(new PythonInstance(op, id, CallbackText(name, op)));
}

Result<std::vector<Tensor>> PythonInstance::Compute(InputTensors inputs,
                                                    ArrayRef<Type> expected) const {
  Request request("compute", callback_);
  request["instance"] = id_;
  request.SetInputs(inputs);
  std::vector<Tensor> results;
  RETURN_IF_ERROR(
      request.Send(*op_.host, [&](const Reply& reply) { return ReadResults(reply, results); }));
  if (results.size() != expected.size()) {
    return Error(Code::kPlugin, "{} returned {} results, and the node has {} outputs", callback_,
                 results.size(), expected.size())
        .Fix("return one array, or a tuple with an array for each output");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const bool has_type = results[i].dtype() == expected[i].dtype;
    if (has_type && !ProvablyDiffer(Shape(results[i].dims()), expected[i].shape)) continue;
    return Error(Code::kPlugin, "given {}, {} returned {} for output {}, which is declared {}",
                 TypesText(inputs), callback_, results[i].TypeText(), i, expected[i])
        .Fix(has_type ? "make the result agree with the shape rule, or with the node's declared "
                        "shape; there, -1 stands for a free dim of the first input"
                      : "convert the result with astype, or declare its type");
  }
  return results;
}

}  // namespace openatc
