// The registration functions of openatc/kernel_c.h.
#include <algorithm>
#include <cstring>
#include <exception>
#include <utility>

#include "base/log.h"
#include "device/device.h"
#include "plugin/api/kernel_adapter.h"
#include "plugin/api/schema.h"
#include "plugin/catalog.h"

namespace openatc {
namespace {

// A caller that was built against an older header has fewer fields.
template <typename T>
T Complete(const T* given) {
  T complete = {};
  if (given != nullptr) std::memcpy(&complete, given, std::min(given->struct_size, sizeof(T)));
  return complete;
}

// A library's constructors have nobody to return an error to, so it becomes a warning.
int Attempt(std::string_view what, const char* name, FunctionRef<Status()> body) noexcept {
  try {
    const bool has_name = name != nullptr && *name != '\0';
    const Status status = has_name ? body() : Invalid("it has no name, or no struct_size");
    if (status.ok()) return 0;
    if (has_name) RegisterPiece(name, Refusal());
    const std::string library = LoadingLibrary();
    Warn(fmt::format("the {} of {}, in {}, is refused: {}", what, has_name ? name : "an operator",
                     library.empty() ? "the application" : library, status.cause()));
    return 1;
  } catch (const std::exception&) {
    return 1;
  }
}

Status AddKernel(const char* name, const openatc_kernel& kernel) {
  if (kernel.run == nullptr) return Invalid("it has no `run`, or no struct_size");
  KernelDef added = AdaptKernel(kernel);
  if (kernel.device != nullptr) added.device = kernel.device;
  RETURN_IF_ERROR(CheckDeviceName(added.device));
  if ((kernel.num_constraints > 0 && kernel.constraints == nullptr) ||
      (kernel.num_host_ports > 0 && kernel.host_ports == nullptr)) {
    return Invalid("its constraints or host ports are null");
  }
  for (const auto& [symbol, dtypes] : ArrayRef(kernel.constraints, kernel.num_constraints)) {
    if (symbol == nullptr || dtypes == 0) return Invalid("a constraint has no name or no types");
    added.constraints.emplace_back(symbol, TypesIn(dtypes));
  }
  for (const char* port : ArrayRef(kernel.host_ports, kernel.num_host_ports)) {
    if (port == nullptr) return Invalid("a host port has no name");
    added.host_ports.emplace_back(port);
  }
  RegisterKernelPiece(name, std::move(added));
  return OkStatus();
}

Status AddSchema(const openatc_schema& given) {
  ASSIGN_OR_RETURN(const OpDef def, ReadSchema(given));
  const Declaration declaration{[def](const Pieces&) { return def; },
                                (given.flags & OPENATC_TAKES_ANY_ATTRIBUTE) != 0};
  RegisterPiece(def.name, declaration, "a schema");
  return OkStatus();
}

}  // namespace
}  // namespace openatc

int openatc_register_kernel(const char* op_name, const openatc_kernel* kernel) {
  return openatc::Attempt("kernel", op_name,
                          [&] { return openatc::AddKernel(op_name, openatc::Complete(kernel)); });
}

int openatc_register_schema(const openatc_schema* schema) {
  const openatc_schema given = openatc::Complete(schema);
  return openatc::Attempt("schema", given.name, [&] { return openatc::AddSchema(given); });
}
