#include "compat/acl/rtc/system_compiler.h"

#include <fcntl.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/file.h"
#include "base/process.h"
#include "compat/acl/rtc/binary.h"
#include "plugin/stored_code.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;

Arguments CompilerNames() {
  const char* chosen = std::getenv("OPENATC_RTC_CXX");
  return chosen != nullptr && *chosen != '\0' ? Arguments{chosen}
                                              : Arguments{"c++", "g++", "clang++"};
}

Status RunCompiler(Arguments arguments, const fs::path& folder, std::string& output) {
  Redirections redirections;
  redirections.Open("/dev/null", O_RDONLY, STDIN_FILENO)
      .Open(folder / "output", O_WRONLY | O_CREAT | O_TRUNC, STDOUT_FILENO)
      .Copy(STDOUT_FILENO, STDERR_FILENO);
  arguments.emplace(arguments.begin());
  for (const std::string& name : CompilerNames()) {
    arguments[0] = name;
    pid_t child = 0;
    const int error = Spawn(arguments, redirections, child);
    if (error == ENOENT) continue;
    if (error != 0) return Error(Code::kIo, "cannot run {}: {}", name, std::strerror(error));
    const bool has_succeeded = AwaitSuccess(child);
    ASSIGN_OR_RETURN(output, ReadFile(folder / "output"));
    return has_succeeded ? OkStatus() : Invalid("{} could not build the kernel", name);
  }
  return Error(Code::kNotFound,
               "no C++ compiler was found ({} was tried first); install one, or name it in "
               "OPENATC_RTC_CXX",
               CompilerNames()[0]);
}

// These files need not survive a crash, so they are spared WriteFile's flush to the disk.
Status WriteScratchFile(const fs::path& path, std::string_view text) {
  RETURN_IF_ERROR(MakeDirectories(path.parent_path()));
  std::ofstream file(path, std::ios::binary);
  file << text << std::flush;
  return file ? OkStatus() : Error(Code::kIo, "cannot write {}", path.string());
}

Status WriteSources(const KernelSource& source, const fs::path& folder) {
  for (const auto& [name, text] : source.headers) {
    const fs::path path = fs::path(name).lexically_normal();
    if (!path.has_filename() || path.is_absolute() || *path.begin() == "..") {
      return Invalid("the header name \"{}\" is not a relative path inside the program", name);
    }
    RETURN_IF_ERROR(WriteScratchFile(folder / "include" / path, text));
  }
  std::string label = source.name;
  for (char& c : label) {
    if (c == '"' || c == '\\' || c == '?' || std::isprint(static_cast<unsigned char>(c)) == 0)
      c = '_';
  }
  return WriteScratchFile(folder / "kernel.cc",
                          fmt::format("#line 1 \"{}\"\n{}\n", label, source.text));
}

bool LooksLikeAscendC(const std::string& text) {
  constexpr const char* kMarks[] = {"__aicore__", "kernel_operator.h", "AscendC", "GM_ADDR",
                                    "__gm__"};
  return llvm::any_of(kMarks, [&](const char* mark) { return text.find(mark) != text.npos; });
}

Result<std::string> BuildIn(const fs::path& folder, const KernelSource& source, Arguments options,
                            std::string& log) {
  RETURN_IF_ERROR(WriteSources(source, folder));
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
  RETURN_IF_ERROR(RunCompiler(command, folder, log));
  ASSIGN_OR_RETURN(const std::string library, ReadFile(folder / "kernel.so"));

  std::string macros;
  std::erase_if(options, [](const std::string& option) { return !option.starts_with("-m"); });
  if (!options.empty()) {
    options.insert(options.end(), {"-dM", "-E", "-x", "c++", "-"});
    RETURN_IF_ERROR(RunCompiler(options, folder, macros));
  }
  RecordOwnCode(library);
  return PackKernelBinary(library, macros);
}

}  // namespace

Result<std::string> BuildKernel(const KernelSource& source, const Arguments& options,
                                std::string& log) {
  std::error_code error;
  std::string folder = fs::temp_directory_path(error) / "openatc-rtc-XXXXXX";
  if (error || mkdtemp(folder.data()) == nullptr) {
    return Error(Code::kIo, "cannot create a temporary folder; point TMPDIR at a writable one");
  }
  const auto remove = llvm::make_scope_exit([&] { fs::remove_all(folder, error); });
  Result<std::string> binary = BuildIn(folder, source, options, log);
  if (binary.ok() || !LooksLikeAscendC(source.text)) return binary;
  log.clear();
  return Unsupported(
      "the source is Ascend C, which only an NPU runs; write the kernel in C++ for the host, as "
      "extern \"C\" void name(const void* args, uint32_t block, uint32_t blocks)");
}

}  // namespace openatc
