// A Python class as an OpDef, whose rule and kernel are requests to its host.
#include <charconv>
#include <filesystem>
#include <utility>

#include "plugin/python/request.h"
#include "register/definition/claims.h"

namespace openatc {
namespace {

using python_messages::Json;
using python_messages::Reply;
using python_messages::Request;

// A class, as its host knows it.
struct Handle {
  std::string Callback(std::string_view name) const { return fmt::format("{} of {}", name, label); }

  std::shared_ptr<PythonHost> host;
  int64_t id = 0;
  std::string label;  // for errors
};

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
  } else if (kind == "bool") {
    attr.exact_type = is_list ? AttrType::kListBool : AttrType::kBool;
  }
  if (item.contains("values")) attr.default_value = read(reply, item["values"], is_list);
  return attr;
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

Result<std::vector<DeclaredOutput>> AskRules(const Handle& op, InputTypes inputs,
                                             const Attributes& attrs, int num_outputs) {
  const std::string callback = op.Callback("the rules");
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

// An object of the class.
struct Instance {
  ~Instance() { host.DropLater(id); }

  PythonHost& host;
  int64_t id;
  std::string callback;  // its method, as errors name it
};

Result<std::shared_ptr<void>> Construct(const Handle& op, const Attributes& attrs) {
  const Attribute* method = attrs.Find(kPythonMethodAttr);
  const bool has_method = method != nullptr && method->kind() == AttrKind::kString;
  const std::string_view name = has_method ? std::string_view(method->String()) : "compute";
  const std::string callback = op.Callback("the constructor");
  Request request("create", callback);
  request["operator"] = op.id;
  request["method"] = request.Add(name);
  request.SetAttrs(attrs);
  int64_t id = 0;
  RETURN_IF_ERROR(request.Send(*op.host, [&](const Reply& reply) {
    id = reply.header.at("instance").get<int64_t>();
    return OkStatus();
  }));
  return std::shared_ptr<void>(std::make_shared<Instance>(*op.host, id, op.Callback(name)));
}

std::string TypesText(ArrayRef<const Tensor*> inputs) {
  std::string text;
  for (const Tensor* input : inputs) {
    text += (text.empty() ? "" : ", ") + (input == nullptr ? "None" : input->TypeText());
  }
  return text.empty() ? "no inputs" : text;
}

class PythonKernel final : public Kernel {
 public:
  Status Run(RunContext& c) override {
    const Instance& instance = c.state<Instance>();
    SmallVector<const Tensor*> inputs;
    for (int i = 0; i < c.num_inputs(); ++i) {
      inputs.push_back(c.has_input(i) ? &c.input(i) : nullptr);
    }
    Request request("compute", instance.callback);
    request["instance"] = instance.id;
    request.SetInputs(inputs);
    ASSIGN_OR_RETURN(const std::vector<Tensor> results, request.SendForResults(instance.host));
    if (results.size() != c.num_outputs()) {
      return Error(Code::kPlugin, "{} returned {} results, and the node has {} outputs",
                   instance.callback, results.size(), c.num_outputs())
          .Fix("return one array, or a tuple with an array for each output");
    }
    for (int i = 0; i < c.num_outputs(); ++i) {
      const Tensor& result = results[i];
      const Type& expected = c.output_type(i);
      const bool has_type = result.dtype() == expected.dtype;
      if (!has_type || ProvablyDiffer(Shape(result.dims()), expected.shape)) {
        return Error(Code::kPlugin, "given {}, {} returned {} for output {}, which is declared {}",
                     TypesText(inputs), instance.callback, result.TypeText(), i, expected)
            .Fix(has_type
                     ? "make the result agree with the shape rule, or with the node's declared "
                       "shape; there, -1 stands for a free dim of the first input"
                     : "convert the result with astype, or declare its type");
      }
      // Borrowed, so that it is copied to aligned memory.
      RETURN_IF_ERROR(c.SetOutput(i, Tensor::View(result.dtype(), result.dims(), result.raw())));
    }
    return OkStatus();
  }
};

Result<OpDef> ReadOperator(const std::shared_ptr<PythonHost>& host, const Reply& reply,
                           const Json& item) {
  const std::string& file = reply.Part(item.at("file"));
  OpDef def{.set = OpSet::kCustom,
            .name = item.at("name").get<std::string>(),
            .library = file,
            .package = "Python, in " + std::filesystem::path(file).filename().string(),
            .place = fmt::format("{}:{}", file, item.at("line").get<int>()),
            .doc = item.at("doc").get<std::string>(),
            .inputs = ReadPorts(item.at("inputs")),
            .outputs = ReadPorts(item.at("outputs")),
            .has_other_forms = true,
            .accepts_unranked = true,
            .sizes_outputs = true};
  for (const Json& attr : item.at("attrs")) def.attrs.push_back(ReadAttr(reply, attr));
  const Handle op{host, item.at("id").get<int64_t>(), fmt::format("{} ({})", def.name, def.place)};
  def.declare_outputs = std::bind_front(AskRules, op);
  def.infer_shape = std::bind_front(InferDeclaredOutputs, def.declare_outputs);
  def.kernels = {
      {.library = file,
       .make_state = [op](const Node& node, DeviceStream*) { return Construct(op, node.attrs); },
       .make_kernel = [] { return std::make_unique<PythonKernel>(); }}};
  const Claims claims{.is_pure = item.at("is_pure").get<bool>(),
                      .is_elementwise = item.at("is_elementwise").get<bool>(),
                      .takes_channels_last = item.at("takes_channels_last").get<bool>()};
  RETURN_IF_ERROR(ApplyClaims(claims, /*takes_any_attribute=*/true, def));
  return def;
}

}  // namespace

Result<std::vector<const OpDef*>> FetchPythonOperators(const std::shared_ptr<PythonHost>& host) {
  Request request("list");
  request["first"] = host->num_fetched;
  std::vector<const OpDef*> defs;
  RETURN_IF_ERROR(request.Send(*host, [&](const Reply& reply) {
    for (const Json& item : reply.header.at("operators")) {
      ASSIGN_OR_RETURN(OpDef def, ReadOperator(host, reply, item));
      defs.push_back(new OpDef(std::move(def)));
    }
    return OkStatus();
  }));
  host->num_fetched += std::ssize(defs);
  return defs;
}

}  // namespace openatc
