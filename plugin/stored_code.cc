#include "plugin/stored_code.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "base/fork_safe_mutex.h"
#include "base/log.h"
#include "base/sha256.h"
#include "plugin/code_file.h"
#include "plugin/shared_object.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;

thread_local const ModelTrustScope* current_model = nullptr;

std::string Variable(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

// A record is an empty file named by the digest, so writers need no lock. Empty without a home.
fs::path RecordFolder() {
  fs::path state = Variable("XDG_STATE_HOME");
  if (!state.is_absolute()) state = fs::path(Variable("HOME")) / ".local/state";
  return state.is_absolute() ? state / "openatc/compiled-code" : fs::path();
}

// Whether no other user can have put it there.
bool IsOwn(const fs::path& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 && info.st_uid == geteuid() &&
         (info.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool HasRecord(const fs::path& folder, const std::string& digest) {
  return IsOwn(folder) && IsOwn(folder / digest);
}

// A failure shows in HasRecord.
void WriteRecord(const fs::path& folder, const std::string& digest) {
  if (folder.empty()) return;
  fs::path made;
  for (const fs::path& part : folder) mkdir((made /= part).c_str(), S_IRWXU);
  if (!IsOwn(folder)) return;
  const int file = open((folder / digest).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0) close(file);
}

std::set<std::string>& BuiltInThisProcess() {
  static auto* const digests = new std::set<std::string>;
  return *digests;
}

bool MayRun(std::string_view library) {
  if (current_model != nullptr ? current_model->is_trusted()
                               : Variable("OPENATC_TRUST_EMBEDDED_CODE") == "1") {
    return true;
  }
  const std::string digest = Sha256(library);
  if (HasRecord(RecordFolder(), digest)) return true;
  const std::lock_guard lock(ForkSafeMutex<ModelTrustScope>());
  return BuiltInThisProcess().contains(digest);
}

}  // namespace

ModelTrustScope::ModelTrustScope(bool is_trusted)
    : is_trusted_(is_trusted), outer_(std::exchange(current_model, this)) {}

ModelTrustScope::~ModelTrustScope() { current_model = outer_; }

void RecordOwnCode(std::string_view library) {
  const std::string digest = Sha256(library);
  if (current_model == nullptr) {
    const fs::path folder = RecordFolder();
    WriteRecord(folder, digest);
    if (HasRecord(folder, digest)) return;
    Warn(fmt::format(
        "cannot record a compiled kernel{}, so other processes run it only with "
        "trust_embedded_code; set XDG_STATE_HOME to a folder that only you can write to",
        folder.empty() ? "" : " in " + folder.string()));
  }
  const std::lock_guard lock(ForkSafeMutex<ModelTrustScope>());
  BuiltInThisProcess().insert(digest);
}

Result<void*> OpenStoredCode(std::string_view library) {
  // The bytes may be a mapped file's, and what is checked has to be what is loaded.
  const std::string copy(library);
  if (!MayRun(copy)) {
    return Invalid(
        "this user did not compile the machine code on this machine, and it runs only if the "
        "caller opts in. Compile the model here, or trust it as you would a program: the option is "
        "trust_embedded_code in Python, C and C++, --trust_embedded_code for omtool, and "
        "OPENATC_TRUST_EMBEDDED_CODE=1 for ACL and Horizon programs");
  }
  ASSIGN_OR_RETURN(const auto file, CodeFile::Create());
  RETURN_IF_ERROR(file->Append(copy));
  return OpenSharedObject(file->path());
}

}  // namespace openatc
