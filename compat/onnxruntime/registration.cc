// Calls a library's RegisterCustomOps, and registers what it adds.
#include <cstdio>
#include <cstring>
#include <map>

#include "compat/onnxruntime/adapter.h"
#include "compat/onnxruntime/api_table.h"

namespace openatc::onnxruntime {
namespace {

bool IsForCpu(const OrtCustomOp& op) {
  const char* provider = op.provider == nullptr ? nullptr : op.provider(&op);
  return provider == nullptr || std::strcmp(provider, "CPUExecutionProvider") == 0;
}

void Register(openatc_onnxruntime_entry entry) {
  if (entry == nullptr) throw std::invalid_argument("the function is null");
  OrtSessionOptions options;
  CallLibrary([&] { return entry(&options, openatc_onnxruntime_api_base()); });
  std::map<std::string, std::vector<Overload>> by_name;
  for (const OrtCustomOpDomain& domain : options.domains) {
    for (const OrtCustomOp* op : *domain.operators) {
      const char* name = op->name == nullptr ? nullptr : op->name(op);
      if (name == nullptr) throw std::invalid_argument("an operator has no name");
      try {
        if (IsForCpu(*op)) by_name[name].emplace_back(*op, domain.name);
      } catch (const std::exception& exception) {
        throw std::runtime_error(std::string(name) + ": " + exception.what());
      }
    }
  }
  for (const auto& [name, overloads] : by_name) RegisterOperator(name, overloads);
}

}  // namespace

void AddRegistrationCalls(ApiTable& t) {
  using Domain = OrtCustomOpDomain;
  t.Add("CreateCustomOpDomain", [](const char& name, Domain*& out) {
    out = new Domain{&name, std::make_shared<std::vector<const OrtCustomOp*>>()};
  });
  t.AddRelease<Domain>("ReleaseCustomOpDomain");
  t.Add("CustomOpDomain_Add",
        [](Domain& domain, const OrtCustomOp& op) { domain.operators->push_back(&op); });
  t.Add("AddCustomOpDomain", [](OrtSessionOptions& options, const Domain& domain) {
    options.domains.push_back(domain);
  });
  // A library is loaded once for the process, so no session's entries reach it.
  t.Add("HasSessionConfigEntry", [](const OrtSessionOptions&, const char&, int& out) { out = 0; });
}

}  // namespace openatc::onnxruntime

int openatc_onnxruntime_register(openatc_onnxruntime_entry entry, char* reason, size_t room) {
  try {
    openatc::onnxruntime::Register(entry);
    return 0;
  } catch (const std::exception& exception) {
    std::snprintf(reason, room, "%s", exception.what());
  } catch (...) {
    std::snprintf(reason, room, "it threw an exception");
  }
  return 1;
}
