// usage: many_calls FOLDER CALLS
//
// Eight threads share one model, while two more load, run and free others. Checks every answer, and
// prints as JSON what the process held before and after.
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <random>
#include <thread>

#include "tests/load/workload.h"

// malloc's own figure includes its slack, which wanders, so blocks are counted too. A sanitizer has
// a heap of its own, and gives the exact bytes.
namespace {
std::atomic<int64_t> live_blocks = 0;
}
#ifdef IS_SANITIZED
extern "C" size_t __sanitizer_get_current_allocated_bytes();
size_t HeapBytes() { return __sanitizer_get_current_allocated_bytes(); }
#else
size_t HeapBytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }
void* operator new(size_t size) {
  ++live_blocks;
  return std::malloc(size);
}
void operator delete(void* block) noexcept {
  live_blocks -= block != nullptr;
  std::free(block);
}
void operator delete(void* block, size_t) noexcept { operator delete(block); }
#endif

namespace load_test {
namespace {

constexpr int kCallers = 8;
constexpr int kLoaders = 2;
// Each has new threads, which shows state that a thread leaves behind.
constexpr int kRounds = 20;
constexpr int kCallsPerLoad = 10;

template <typename Body>
void OnThreads(int count, Body body) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
}

class Stress {
 public:
  explicit Stress(const std::string& folder) : workload_(folder), model_(workload_.Load(0)) {}

  void Round(int calls) {
    const int goal = calls_ + calls;
    std::atomic<int> next_call = calls_.load();
    std::atomic<int> next_load = loads_.load();
    const int load_goal = loads_ + calls / kCallsPerLoad;
    OnThreads(kCallers + kLoaders, [&](int thread) {
      std::minstd_rand random(goal + thread);
      if (thread < kCallers) {
        for (; next_call++ < goal; ++calls_) Call(random());
        return;
      }
      for (int turn = 0; (turn = next_load++) < load_goal; ++loads_) {
        // The outputs outlive their model.
        const size_t index = random();
        const std::vector<openatc::Value> outputs = workload_.Run(workload_.Load(turn), index);
        workload_.Check(outputs, index);
      }
    });
    passed_on_.clear();
  }

  // Gives the model a session for each caller, and each session the same plans. Keeping the
  // outputs fills each session's pool of buffers to its limit.
  std::string Settle() {
    OnThreads(kCallers, [&](int) {
      std::vector<std::vector<openatc::Value>> kept;
      for (size_t i = 0; i < 2 * workload_.num_cases(); ++i) {
        workload_.Check(kept.emplace_back(workload_.Run(model_, i, kCallers)), i);
      }
    });
    // A thread that has been joined stays listed for a moment.
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return Holdings();
  }

  int calls() const { return calls_; }
  int loads() const { return loads_; }

 private:
  // Some outputs are freed by another thread, while their session is in use again.
  void Call(size_t index) {
    std::vector<openatc::Value> outputs = workload_.Run(model_, index);
    workload_.Check(outputs, index);
    if (index % 7 != 0) return;
    const std::lock_guard lock(mutex_);
    passed_on_.swap(outputs);
  }

  static std::string Holdings() {
    const auto entries = [](const char* folder) {
      return std::to_string(std::distance(std::filesystem::directory_iterator(folder), {}));
    };
    const int64_t blocks = live_blocks;
    const size_t heap_bytes = HeapBytes();
    int mapped_files = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) mapped_files += line.find('/') != line.npos;
    return R"({"blocks": )" + std::to_string(blocks) + R"(, "heap_bytes": )" +
           std::to_string(heap_bytes) + R"(, "mapped_files": )" + std::to_string(mapped_files) +
           R"(, "descriptors": )" + entries("/proc/self/fd") + R"(, "threads": )" +
           entries("/proc/self/task") + "}";
  }

  const Workload workload_;
  const openatc::Model model_;
  std::atomic<int> calls_ = 0;
  std::atomic<int> loads_ = 0;
  std::mutex mutex_;
  std::vector<openatc::Value> passed_on_;
};

}  // namespace
}  // namespace load_test

int main(int argc, char** argv) {
  using namespace load_test;
  Require(argc == 3, "the arguments are FOLDER CALLS");
  constexpr int kWarmUp = 400;
  Stress stress(argv[1]);
  stress.Round(kWarmUp);
  std::printf(R"({"before": %s, )", stress.Settle().c_str());
  for (int round = 0; round < kRounds; ++round) stress.Round(std::stoi(argv[2]) / kRounds);
  std::printf(R"("after": %s, "calls": %d, "loads": %d})", stress.Settle().c_str(),
              stress.calls() - kWarmUp, stress.loads() - (kWarmUp / kCallsPerLoad));
}
