// The aclrtc calls.
#include <cstring>
#include <memory>
#include <utility>

#include "acl/acl_rtc.h"
#include "compat/acl/handles.h"
#include "compat/acl/rtc/system_compiler.h"

namespace openatc::acl {
namespace {

struct Program {
  static constexpr char kKind[] = "program";
  KernelSource source;
  std::string log;
  std::string binary;
};

std::vector<std::string> Texts(const char* const* texts, int count, const char* name) {
  if (count < 0) throw Refusal(ACL_ERROR_INVALID_PARAM, {"a count is ", count}, "give 0 or more");
  if (count > 0) RequirePointer(texts, name);
  std::vector<std::string> copies(count);
  for (int i = 0; i < count; ++i) copies[i] = &Required(texts[i], name);
  return copies;
}

std::shared_ptr<Program> Compiled(aclrtcProg prog) {
  std::shared_ptr<Program> program = Find<Program>(prog);
  if (!program->binary.empty()) return program;
  throw Refusal(ACL_ERROR_FAILURE, {"the program is not compiled"}, "call aclrtcCompileProg first");
}

}  // namespace

extern "C" {

aclError aclrtcCreateProg(aclrtcProg* prog, const char* src, const char* name, int num_headers,
                          const char* const* headers, const char* const* include_names) {
  return Call(__func__, [&] {
    RequirePointer(prog, "prog");
    KernelSource source = {name == nullptr ? "kernel" : name, &Required(src, "src"),
                           Texts(include_names, num_headers, "a header's name"),
                           Texts(headers, num_headers, "a header")};
    *prog = NewHandle(std::make_shared<Program>(Program{std::move(source)}));
  });
}

aclError aclrtcCompileProg(aclrtcProg prog, int num_options, const char* const* options) {
  return Call(__func__, [&] {
    const auto program = Find<Program>(prog);
    program->log.clear();
    program->binary.clear();
    program->binary =
        BuildKernel(program->source, Texts(options, num_options, "an option"), program->log);
  });
}

aclError aclrtcGetCompileLogSize(aclrtcProg prog, size_t* size) {
  return Call(__func__, [&] { Required(size, "size") = Find<Program>(prog)->log.size() + 1; });
}

aclError aclrtcGetCompileLog(aclrtcProg prog, char* log) {
  return Call(__func__, [&] {
    const auto program = Find<Program>(prog);
    std::memcpy(&Required(log, "log"), program->log.c_str(), program->log.size() + 1);
  });
}

aclError aclrtcGetBinDataSize(aclrtcProg prog, size_t* size) {
  return Call(__func__, [&] { Required(size, "size") = Compiled(prog)->binary.size(); });
}

aclError aclrtcGetBinData(aclrtcProg prog, char* data) {
  return Call(__func__,
              [&] { Compiled(prog)->binary.copy(&Required(data, "data"), std::string::npos); });
}

aclError aclrtcDestroyProg(aclrtcProg* prog) {
  return Call(__func__, [&] {
    Release<Program>(Required(prog, "prog"));
    *prog = nullptr;
  });
}

}  // extern "C"
}  // namespace openatc::acl
