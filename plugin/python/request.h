// One message to a PythonHost, and its reply.
#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "plugin/python/host.h"

namespace openatc::python_messages {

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

  void SetInputs(ArrayRef<const Tensor*> inputs);
  void SetAttrs(const Attributes& attrs);

  // `read` may throw where the reply lacks what it looks for.
  Status Send(PythonHost& host, FunctionRef<Status(const Reply&)> read);
  // For a reply that holds tensors.
  Result<std::vector<Tensor>> SendForResults(PythonHost& host);

 private:
  Json AddTensor(const Tensor& tensor);
  Json Encode(const Attribute& value);

  std::string_view callback_;
  Json header_;
  std::vector<std::string_view> parts_ = {""};
};

}  // namespace openatc::python_messages
