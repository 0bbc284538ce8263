#include "compat/acl/rtc/system_compiler.h"

#include <fcntl.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "compat/acl/call.h"
#include "compat/acl/rtc/binary.h"
#include "openatc/launch_c.h"

namespace openatc::acl {
namespace {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;

Arguments CompilerNames() {
  const char* chosen = std::getenv("OPENATC_RTC_CXX");
  return chosen != nullptr && *chosen != '\0' ? Arguments{chosen}
                                              : Arguments{"c++", "g++", "clang++"};
}

struct BuildFailure {
  std::string cause;
  const char* fix;
};

constexpr const char* kNeedsRoom = "point TMPDIR at a writable folder with free space";

std::string ReadBack(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw BuildFailure{"the compiler wrote no " + path.filename().string(), kNeedsRoom};
  return {std::istreambuf_iterator<char>(file), {}};
}

void Write(const fs::path& path, std::string_view text) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (std::ofstream(path, std::ios::binary) << text << std::flush) return;
  throw BuildFailure{"cannot write " + path.string(), kNeedsRoom};
}

void RunCompiler(Arguments arguments, const fs::path& folder, std::string& output) {
  const fs::path log = folder / "output";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const auto destroy = llvm::make_scope_exit([&] { posix_spawn_file_actions_destroy(&actions); });
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  std::vector<char*> argv(arguments.size() + 2);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i + 1] = arguments[i].data();
  constexpr const char* kNeedsCompiler = "install a C++ compiler, or name it in OPENATC_RTC_CXX";
  for (std::string& name : CompilerNames()) {
    argv[0] = name.data();
    pid_t child = 0;
    const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
    if (error == ENOENT) continue;
    if (error != 0) {
      throw BuildFailure{"cannot run " + name + ": " + std::strerror(error), kNeedsCompiler};
    }
    // An application that reaps its children itself leaves no outcome to see.
    int outcome = 0;
    while (waitpid(child, &outcome, 0) < 0 && errno == EINTR) continue;
    output = ReadBack(log);
    if (outcome == 0) return;
    throw BuildFailure{name + " could not build the kernel", "correct its source or options"};
  }
  throw BuildFailure{"no C++ compiler was found (" + CompilerNames()[0] + " was tried first)",
                     kNeedsCompiler};
}

void WriteSources(const KernelSource& source, const fs::path& folder) {
  for (const auto& [name, text] : llvm::zip(source.header_names, source.headers)) {
    const fs::path path = fs::path(name).lexically_normal();
    if (!path.has_filename() || path.is_absolute() || *path.begin() == "..") {
      throw BuildFailure{"the header name \"" + name + "\" leads out of the program",
                         "use a relative path without \"..\""};
    }
    Write(folder / "include" / path, text);
  }
  std::string label = source.name;
  for (char& c : label) {
    if (c == '"' || c == '\\' || c == '?' || std::isprint(static_cast<unsigned char>(c)) == 0)
      c = '_';
  }
  Write(folder / "kernel.cc", "#line 1 \"" + label + "\"\n" + source.text + "\n");
}

bool LooksLikeAscendC(const std::string& text) {
  constexpr const char* kMarks[] = {"__aicore__", "kernel_operator.h", "AscendC", "GM_ADDR",
                                    "__gm__"};
  return llvm::any_of(kMarks, [&](const char* mark) { return text.find(mark) != text.npos; });
}

std::string Build(const KernelSource& source, Arguments options, std::string& log) {
  std::error_code error;
  std::string name = fs::temp_directory_path(error) / "openatc-rtc-XXXXXX";
  if (error || mkdtemp(name.data()) == nullptr) {
    throw BuildFailure{"cannot create a temporary folder", kNeedsRoom};
  }
  const fs::path folder = name;
  const auto remove = llvm::make_scope_exit([&] { fs::remove_all(folder, error); });
  WriteSources(source, folder);
  std::erase_if(options, [](const std::string& option) { return option.starts_with("--npu-"); });
  // The result holds no trace of the folder, so equal sources give equal bytes.
  Arguments command = {"-std=c++17",
                       "-O3",
                       "-fPIC",
                       "-shared",
                       "-s",
                       "-pipe",
                       "-ffp-contract=off",
                       "-Wl,--no-undefined,--as-needed,--build-id=none,-Bsymbolic",
                       "-ffile-prefix-map=" + folder.string() + "=.",
                       "-include",
                       "stdint.h",
                       "-I" + (folder / "include").string(),
                       folder / "kernel.cc",
                       "-o",
                       folder / "kernel.so"};
  llvm::append_range(command, options);
  RunCompiler(command, folder, log);
  const std::string library = ReadBack(folder / "kernel.so");

  std::string macros;
  std::erase_if(options, [](const std::string& option) { return !option.starts_with("-m"); });
  if (!options.empty()) {
    options.insert(options.end(), {"-dM", "-E", "-x", "c++", "-"});
    RunCompiler(options, folder, macros);
  }
  openatc_record_code(library.data(), library.size());
  return PackKernelBinary(library, macros);
}

}  // namespace

std::string BuildKernel(const KernelSource& source, const Arguments& options, std::string& log) {
  try {
    return Build(source, options, log);
  } catch (const BuildFailure& failure) {
    if (LooksLikeAscendC(source.text)) {
      log = "the source is Ascend C, which only an NPU runs";
      throw Refusal(ACL_ERROR_FAILURE, {log},
                    "write the kernel in C++ for the host, as extern \"C\" void name(const void* "
                    "args, uint32_t block, uint32_t blocks)");
    }
    log = failure.cause + "\n" + log;
    while (log.ends_with('\n')) log.pop_back();
    throw Refusal(ACL_ERROR_FAILURE, {log}, failure.fix);
  }
}

}  // namespace openatc::acl
