// The aclrtc calls.
#include <algorithm>
#include <cstring>
#include <memory>

#include "acl/acl_rtc.h"
#include "compat/acl/rtc/binary.h"
#include "compat/acl/rtc/live_handles.h"
#include "compat/acl/rtc/system_compiler.h"

namespace openatc {
namespace {

struct Program {
  KernelSource source;
  std::string log;
  std::string binary;
};

LiveHandles<Program>& Programs() {
  static auto* const programs = new LiveHandles<Program>;
  return *programs;
}

aclError BadArgument(std::string_view call) {
  return RefuseRtcCall(
      ACL_ERROR_INVALID_PARAM,
      fmt::format("{}: an argument is null, negative or not a live program", call));
}

bool AllPresent(const char* const* texts, int count) {
  if (count <= 0 || texts == nullptr) return count == 0;
  return std::find(texts, texts + count, nullptr) == texts + count;
}

aclError GetBinary(std::string_view call, aclrtcProg prog, const void* out,
                   std::shared_ptr<Program>& program) {
  program = Programs().Find(prog);
  if (!program || out == nullptr) return BadArgument(call);
  if (!program->binary.empty()) return ACL_SUCCESS;
  return RefuseRtcCall(ACL_ERROR_FAILURE, fmt::format("{}: the program is not compiled", call));
}

}  // namespace
}  // namespace openatc

using openatc::BadArgument;
using openatc::Programs;

aclError aclrtcCreateProg(aclrtcProg* prog, const char* src, const char* name, int num_headers,
                          const char* const* headers, const char* const* include_names) {
  if (prog == nullptr || src == nullptr || !openatc::AllPresent(headers, num_headers) ||
      !openatc::AllPresent(include_names, num_headers)) {
    return BadArgument(__func__);
  }
  auto program = std::make_shared<openatc::Program>();
  program->source = {name == nullptr ? "kernel" : name, src};
  for (int i = 0; i < num_headers; ++i) {
    program->source.headers.emplace_back(include_names[i], headers[i]);
  }
  *prog = Programs().Add(std::move(program));
  return ACL_SUCCESS;
}

aclError aclrtcCompileProg(aclrtcProg prog, int num_options, const char* const* options) {
  const auto program = Programs().Find(prog);
  if (!program || !openatc::AllPresent(options, num_options)) return BadArgument(__func__);
  program->log.clear();
  const openatc::Result<std::string> binary =
      BuildKernel(program->source, {options, options + num_options}, program->log);
  program->binary = binary.ok() ? *binary : "";
  if (binary.ok()) return ACL_SUCCESS;
  program->log = fmt::format("{}\n{}", binary.status().cause(), program->log);
  while (program->log.ends_with('\n')) program->log.pop_back();
  return openatc::RefuseRtcCall(ACL_ERROR_FAILURE, "aclrtcCompileProg: " + program->log);
}

aclError aclrtcGetCompileLogSize(aclrtcProg prog, size_t* size) {
  const auto program = Programs().Find(prog);
  if (!program || size == nullptr) return BadArgument(__func__);
  *size = program->log.size() + 1;
  return ACL_SUCCESS;
}

aclError aclrtcGetCompileLog(aclrtcProg prog, char* log) {
  const auto program = Programs().Find(prog);
  if (!program || log == nullptr) return BadArgument(__func__);
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return ACL_SUCCESS;
}

aclError aclrtcGetBinDataSize(aclrtcProg prog, size_t* size) {
  std::shared_ptr<openatc::Program> program;
  const aclError error = GetBinary(__func__, prog, size, program);
  if (error == ACL_SUCCESS) *size = program->binary.size();
  return error;
}

aclError aclrtcGetBinData(aclrtcProg prog, char* data) {
  std::shared_ptr<openatc::Program> program;
  const aclError error = GetBinary(__func__, prog, data, program);
  if (error == ACL_SUCCESS) program->binary.copy(data, program->binary.size());
  return error;
}

aclError aclrtcDestroyProg(aclrtcProg* prog) {
  if (prog == nullptr || !Programs().Remove(*prog)) return BadArgument(__func__);
  *prog = nullptr;
  return ACL_SUCCESS;
}
