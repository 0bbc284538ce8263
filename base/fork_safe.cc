// Threads that delay a fork share one lock, which the fork takes for itself alone.
#include "openatc/fork_safe.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define OPENATC_THREAD_SANITIZER
#endif
#endif

namespace openatc {
namespace {

pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
std::atomic<int> waiting_forks = 0;
thread_local int depth = 0;

// Overlapping delays could starve a fork, so newcomers stand back. Not for ever: a newcomer may
// hold the dynamic linker's lock, for which a thread that is inside already waits.
void GiveWayToForks() {
  for (int i = 0; i < 100 && waiting_forks.load(std::memory_order_relaxed) > 0; ++i) usleep(500);
}

// A thread that forks from inside, as a library's constructor may, cannot wait for the others,
// since they may be waiting for it.
void BeforeFork() {
  if (depth++ > 0) return;
  ++waiting_forks;
  pthread_rwlock_wrlock(&gate);
  --waiting_forks;
}

// The lock knows its owner by a thread id, which the child does not share.
void InChild() {
#ifdef OPENATC_THREAD_SANITIZER
  // ThreadSanitizer cannot see that the assignment unlocks it.
  const unsigned mode = depth > 1 ? __tsan_mutex_read_lock : 0;
  __tsan_mutex_pre_unlock(&gate, mode);
  __tsan_mutex_post_unlock(&gate, mode);
#endif
  gate = PTHREAD_RWLOCK_INITIALIZER;
  waiting_forks = 0;
  if (--depth > 0) pthread_rwlock_tryrdlock(&gate);  // which cannot fail on a new lock
}

// As the library loads, since a fork that has begun ignores later handlers, and before its other
// handlers, so that in a child they can take locks.
[[gnu::constructor(101)]] void Register() {
  pthread_atfork(BeforeFork, openatc_allow_fork, InChild);
}

}  // namespace
}  // namespace openatc

void openatc_delay_fork() noexcept {
  if (openatc::depth++ > 0) return;
  openatc::GiveWayToForks();
  pthread_rwlock_rdlock(&openatc::gate);
}

void openatc_allow_fork() noexcept {
  if (--openatc::depth == 0) pthread_rwlock_unlock(&openatc::gate);
}
