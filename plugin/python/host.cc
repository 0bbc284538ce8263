#include "plugin/python/host.h"

#include <utility>

#include "base/fork_safe_mutex.h"
#include "plugin/python/request.h"
#include "register/definition/node_form.h"

namespace openatc {
namespace python_messages {

void Request::SetInputs(ArrayRef<const Tensor*> inputs) {
  Json& list = header_["inputs"] = Json::array();
  for (const Tensor* input : inputs) list.push_back(input ? AddTensor(*input) : Json());
}

void Request::SetAttrs(const Attributes& attrs) {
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

Status Request::Send(PythonHost& host, FunctionRef<Status(const Reply&)> read) {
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

Json Request::AddTensor(const Tensor& tensor) {
  Json item;
  item["type"] = static_cast<int>(tensor.dtype());
  item["dims"] = tensor.dims().vec();
  item["part"] = Add({tensor.raw<char>(), tensor.bytes()});
  return item;
}

Json Request::Encode(const Attribute& value) {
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

Result<std::vector<Tensor>> Request::SendForResults(PythonHost& host) {
  std::vector<Tensor> results;
  RETURN_IF_ERROR(Send(host, [&](const Reply& reply) -> Status {
    for (const Json& item : reply.header.at("results")) {
      ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(item.at("type").get<int64_t>()));
      const auto dims = item.at("dims").get<std::vector<int64_t>>();
      const std::string& bytes = reply.Part(item.at("part"));
      ASSIGN_OR_RETURN(const size_t size, ByteSize(dtype, dims));
      if (size != bytes.size() || dtype == DType::kString) return Invalid("a result is damaged");
      results.push_back(Tensor::View(dtype, dims, bytes.data(), reply.parts));
    }
    return OkStatus();
  }));
  return results;
}

}  // namespace python_messages

using python_messages::Reply;
using python_messages::Request;

void PythonHost::DropLater(int64_t instance) {
  const std::lock_guard lock(ForkSafeMutex<PythonHost>());
  dropped_.push_back(instance);
}

std::vector<int64_t> PythonHost::TakeDropped() {
  const std::lock_guard lock(ForkSafeMutex<PythonHost>());
  return std::exchange(dropped_, {});
}

Status LoadPythonFiles(PythonHost& host, ArrayRef<std::string> paths,
                       std::string_view working_dir) {
  Request request("load");
  request["working_dir"] = request.Add(working_dir);
  for (const std::string& path : paths) request["files"].push_back(request.Add(path));
  return request.Send(host, [](const Reply&) { return OkStatus(); });
}

Result<std::vector<Tensor>> CallPythonFunction(PythonHost& host, std::string_view name,
                                               ArrayRef<const Tensor*> inputs,
                                               const Attributes& attrs) {
  Request request("call", name);
  request["function"] = request.Add(name);
  request.SetInputs(inputs);
  request.SetAttrs(attrs);
  return request.SendForResults(host);
}

}  // namespace openatc
