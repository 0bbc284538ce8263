#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "dali/openatc/generation.h"
#include "openatc/kernel.h"

namespace OPENATC_DALI_NAMESPACE {

// A queue of jobs for the model's threads. They start when RunAll or WaitForWork is called, or when
// RunImpl returns.
class ThreadPool {
 public:
  // Its argument is below size(), and no two jobs have the same one at once.
  using Work = std::function<void(int)>;

  explicit ThreadPool(const openatc::OpContext& context) : context_(context) {}

  int size() const { return context_.threads(); }
  int NumThreads() const { return size(); }

  // Higher priorities start first.
  void AddWork(Work work, int64_t priority = 0, bool /*start_immediately*/ = false) {
    queue_.emplace_back(priority, std::move(work));
  }
  template <typename Plain,
            typename = typename std::enable_if<!std::is_convertible<Plain, Work>::value>::type>
  void AddWork(Plain work, int64_t priority = 0) {
    AddWork(Work([work](int /*thread*/) mutable { work(); }), priority);
  }
  void DoWorkWithID(Work work, int64_t priority = 0) { AddWork(std::move(work), priority); }

  // Both return when the jobs are done, and throw what the first one to fail threw.
  void WaitForWork(bool /*check_for_errors*/ = true) { RunAll(); }
  void RunAll(bool /*wait*/ = true) {
    std::vector<Job> jobs;
    jobs.swap(queue_);
    std::stable_sort(jobs.begin(), jobs.end(),
                     [](const Job& a, const Job& b) { return a.first > b.first; });
    ForEach(jobs.size(), [&](size_t job, int thread) { jobs[job].second(thread); });
  }

  // Calls `work(index, thread)` for each index below `count`. DALI has no such call.
  void ForEach(size_t count, const std::function<void(size_t, int)>& work) const {
    if (size() == 1 || count <= 1) {  // as in a shape rule, which has no threads
      for (size_t i = 0; i < count; ++i) work(i, 0);
      return;
    }
    std::atomic<size_t> next(0);
    std::atomic<bool> has_failed(false);
    std::exception_ptr failure;
    const int64_t threads = std::min<int64_t>(size(), static_cast<int64_t>(count));
    // Short runs of neighbours: tiny samples would otherwise fight over `next` and cache lines.
    const size_t stride = std::max<size_t>(1, count / (64 * static_cast<size_t>(threads)));
    context_.ParallelFor(threads, INT32_MAX, [&](int64_t thread, int64_t) {
      try {
        for (size_t begin = 0; !has_failed && (begin = next.fetch_add(stride)) < count;) {
          const size_t end = std::min(count, begin + stride);
          for (size_t i = begin; i < end; ++i) work(i, static_cast<int>(thread));
        }
      } catch (...) {
        if (!has_failed.exchange(true)) failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);
  }

 private:
  using Job = std::pair<int64_t, Work>;

  openatc::OpContext context_;
  std::vector<Job> queue_;
};

}  // namespace OPENATC_DALI_NAMESPACE
