// Compiles a single operator for a running program.
#include "atc/cann/single_op.h"
#include "base/command_files.h"
#include "om/model_file.h"
#include "openatc/single_op_c.h"
#include "plugin/ge/convert.h"
#include "plugin/packages.h"
#include "runtime/model_api.h"

namespace openatc {
namespace {

Status ReadPorts(ArrayRef<openatc_single_op_port> given,
                 std::vector<SingleOpRequest::Port>& ports) {
  for (const openatc_single_op_port& one : given) {
    SingleOpRequest::Port& port = ports.emplace_back();
    if (one.dtype == OPENATC_UNDEFINED) continue;
    if (static_cast<unsigned>(one.dtype) >= kNumDTypes) {
      return Invalid("{} is no element type", static_cast<int>(one.dtype)).Fix("use OPENATC_F32");
    }
    ASSIGN_OR_RETURN(port.type, ToGe(static_cast<DType>(one.dtype)));
    port.format = static_cast<ge::Format>(one.format);
    port.dims.assign(one.dims, one.dims + one.rank);
    for (size_t i = 0; i < one.num_ranges; ++i) {
      port.ranges.push_back({one.ranges[2 * i], one.ranges[2 * i + 1]});
    }
    if (const auto* bytes = static_cast<const uint8_t*>(one.constant)) {
      port.constant.emplace(bytes, bytes + one.constant_bytes);
    }
  }
  return OkStatus();
}

SingleOp::Attr ReadAttr(const openatc_single_op_attr& given) {
  SingleOp::Attr attr = {given.name, given.type};
  if (given.kind == OPENATC_SINGLE_OP_FLOATS) {
    attr.floats.assign(given.floats, given.floats + given.count);
  } else if (given.kind == OPENATC_SINGLE_OP_STRINGS) {
    attr.strings.assign(given.strings, given.strings + given.count);
  } else {
    attr.ints.assign(given.ints, given.ints + given.count);
  }
  return attr;
}

Result<std::string> CompileRequest(const openatc_single_op_request& given) {
  SingleOpRequest request = {.record = {.type = given.type}};
  RETURN_IF_ERROR(ReadPorts({given.inputs, given.num_inputs}, request.inputs));
  RETURN_IF_ERROR(ReadPorts({given.outputs, given.num_outputs}, request.outputs));
  for (size_t i = 0; i < given.num_attrs; ++i) {
    request.record.attrs.push_back(ReadAttr(given.attrs[i]));
  }
  const CommandFiles files;
  const CompileOptions options;
  RETURN_IF_ERROR(LoadPackages(PackageUse::kCompile, options.resolver));
  ASSIGN_OR_RETURN(const Program program, BuildSingleOp(request, options));
  return SerializeProgram(program);
}

}  // namespace

extern "C" openatc_error* openatc_compile_single_op(const openatc_single_op_request* request,
                                                    openatc_value** model) {
  return AtBoundary([&]() -> Status {
    RETURN_IF_ERROR(
        RequirePointers(request && request->type && model, "openatc_compile_single_op"));
    const Result<std::string> bytes = CompileRequest(*request);
    RETURN_IF_ERROR(bytes.status().At(fmt::format("operator {}", request->type)));
    const auto size = static_cast<int64_t>(bytes->size());
    const openatc_tensor view = {OPENATC_U8, 1, &size, bytes->data(), bytes->size()};
    openatc_error* error = openatc_value_of_tensor(&view, /*copy=*/1, model);
    if (error == nullptr) return OkStatus();
    openatc_error_free(error);
    throw std::bad_alloc();
  });
}

}  // namespace openatc
