// usage: forks FOLDER PROCESSES FORKS
//
// Each process forks while its other threads run, load and unload models, starting with their very
// first use of the library. Each child must run what it inherited, load more, and exit.
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <thread>

#include "acl/acl.h"
#include "tests/load/workload.h"

namespace load_test {
namespace {

void Ok(aclError error) { Require(error == ACL_SUCCESS, aclGetRecentErrMsg()); }

// Loads, runs and unloads negate.om, directly and on the default stream.
void UseAcl(const Workload& workload) {
  uint32_t model = 0;
  Ok(aclmdlLoadFromFile((workload.folder() + "/negate.om").c_str(), &model));
  std::array<float, 2> values = {3, 0};
  std::array<aclmdlDataset*, 2> sets{};
  for (size_t i = 0; i < sets.size(); ++i) {
    sets[i] = aclmdlCreateDataset();
    Ok(aclmdlAddDatasetBuffer(sets[i], aclCreateDataBuffer(&values[i], sizeof(float))));
  }
  Ok(aclmdlExecute(model, sets[0], sets[1]));
  Require(values[1] == -3, "ACL's answer is right");
  values[0] = 5;
  Ok(aclmdlExecuteAsync(model, sets[0], sets[1], nullptr));
  Ok(aclrtSynchronizeStream(nullptr));
  Require(values[1] == -5, "the stream's answer is right");
  for (aclmdlDataset* set : sets) {
    Ok(aclDestroyDataBuffer(aclmdlGetDatasetBuffer(set, 0)));
    Ok(aclmdlDestroyDataset(set));
  }
  Ok(aclmdlUnload(model));
}

template <typename Body>
pid_t Fork(unsigned seconds, Body body) {
  const pid_t child = fork();
  Require(child >= 0, "fork succeeds");
  if (child > 0) return child;
  alarm(seconds);
  body();
  std::exit(0);
}

void Await(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  Require(!WIFSIGNALED(status) || WTERMSIG(status) != SIGALRM, "a child does not hang");
  Require(status == 0, "a child ends well");
}

void ForkWhileBusy(const Workload& workload, int forks) {
  Ok(aclInit(nullptr));
  Ok(aclrtSetDevice(0));
  std::optional<openatc::Model> shared;
  std::atomic<bool> is_loaded = false;
  const auto repeat = [](auto step) {
    return std::jthread([step](const std::stop_token& stop) {
      for (size_t i = 0; !stop.stop_requested(); ++i) step(i);
    });
  };
  const std::array threads = {
      repeat([&](size_t i) {
        if (i == 0) shared = workload.Load(0);
        is_loaded = true;
        workload.RunAndCheck(*shared, i);
      }),
      repeat([&](size_t i) { workload.RunAndCheck(workload.Load(i + 3), i); }),
      repeat([&](size_t) { UseAcl(workload); }),
  };
  // In bursts, since the first loads are over by the time that one child has ended.
  constexpr int kBurst = 5;
  for (int first = 0; first < forks; first += kBurst) {
    std::array<pid_t, kBurst> children{};
    for (int i = first; i < first + kBurst; ++i) {
      children[i - first] = Fork(60, [&] {
        if (is_loaded) {
          workload.RunAndCheck(*shared, i);
          shared.reset();
        }
        workload.RunAndCheck(workload.Load(i), i);
        UseAcl(workload);
        Ok(aclFinalize());
      });
    }
    for (const pid_t child : children) Await(child);
  }
}

}  // namespace
}  // namespace load_test

int main(int argc, char** argv) {
  using namespace load_test;
  Require(argc == 4, "the arguments are FOLDER PROCESSES FORKS");
  const Workload workload(argv[1]);
  for (int i = 0; i < std::stoi(argv[2]); ++i) {
    Await(Fork(600, [&] { ForkWhileBusy(workload, std::stoi(argv[3])); }));
  }
}
