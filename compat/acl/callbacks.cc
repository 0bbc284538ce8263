// Callbacks, which a stream posts to the thread that has subscribed to it.
#include <pthread.h>

#include <algorithm>
#include <list>
#include <map>
#include <utility>

#include "acl/acl_rt.h"
#include "compat/acl/context.h"

namespace openatc::acl {
namespace {

struct Report {
  const Stream* stream;
  aclrtCallback callback;
  void* user_data;
  bool blocks;
  uint64_t thread = 0;
  // A report is over, whether it ran or was dropped, when the last copy of this is gone.
  std::shared_ptr<void> pending;
};

struct PostOffice {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<const Stream*, uint64_t> subscribers;
  std::list<Report> reports;
};

PostOffice& ThePostOffice() {
  static auto* const office = new PostOffice;
  return *office;
}

// A forked child has none of the threads that subscribed, waited or held the lock.
[[maybe_unused]] const int kRegistered =
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&ThePostOffice()); });

// On the stream's thread.
void Post(Report report) {
  PostOffice& office = ThePostOffice();
  std::unique_lock lock(office.mutex);
  const auto subscriber = office.subscribers.find(report.stream);
  if (subscriber == office.subscribers.end()) return;
  report.thread = subscriber->second;
  report.pending = std::make_shared<char>();
  const std::weak_ptr<void> pending = report.pending;
  const bool blocks = office.reports.emplace_back(std::move(report)).blocks;
  office.changed.notify_all();
  if (blocks) office.changed.wait(lock, [&] { return pending.expired(); });
}

Report TakeReport(int32_t milliseconds) {
  PostOffice& office = ThePostOffice();
  std::unique_lock lock(office.mutex);
  const auto is_mine = [](const Report& report) { return report.thread == pthread_self(); };
  auto found = office.reports.end();
  const bool has_come = WaitFor(office.changed, lock, milliseconds, [&] {
    found = std::find_if(office.reports.begin(), office.reports.end(), is_mine);
    return found != office.reports.end();
  });
  if (!has_come) {
    Failure timeout = Refusal(ACL_ERROR_RT_REPORT_TIMEOUT,
                              {"no callback came in ", milliseconds, " ms"}, "call it again");
    timeout.is_routine = true;
    throw timeout;
  }
  Report report = std::move(*found);
  office.reports.erase(found);
  return report;
}

void EndReport(Report& report) {
  PostOffice& office = ThePostOffice();
  const std::lock_guard lock(office.mutex);
  report.pending.reset();
  office.changed.notify_all();
}

std::optional<uint64_t> SubscriberOf(const Stream& stream) {
  PostOffice& office = ThePostOffice();
  const std::lock_guard lock(office.mutex);
  const auto found = office.subscribers.find(&stream);
  return found == office.subscribers.end() ? std::nullopt : std::optional(found->second);
}

Failure NotSubscribed(const char* who) {
  return Refusal(ACL_ERROR_RT_STREAM_NO_CB_REG, {who, " subscribed to the stream"},
                 "call aclrtSubscribeReport first");
}

}  // namespace

void DropCallbacks(const Stream& stream) {
  PostOffice& office = ThePostOffice();
  const std::lock_guard lock(office.mutex);
  office.subscribers.erase(&stream);
  office.reports.remove_if([&](const Report& report) { return report.stream == &stream; });
  office.changed.notify_all();
}

extern "C" {

aclError aclrtSubscribeReport(uint64_t thread, aclrtStream stream) {
  return Call(__func__, [&] {
    const auto found = FindStream(stream);
    PostOffice& office = ThePostOffice();
    const std::lock_guard lock(office.mutex);
    if (office.subscribers.emplace(found.get(), thread).first->second == thread) return;
    throw Refusal(ACL_ERROR_INVALID_PARAM, {"another thread has subscribed to the stream"},
                  "call aclrtUnSubscribeReport for that one first");
  });
}

aclError aclrtUnSubscribeReport(uint64_t thread, aclrtStream stream) {
  return Call(__func__, [&] {
    const auto found = FindStream(stream);
    if (SubscriberOf(*found) != thread) throw NotSubscribed("that thread has not");
    DropCallbacks(*found);
  });
}

aclError aclrtLaunchCallback(aclrtCallback callback, void* user_data, aclrtCallbackBlockType block,
                             aclrtStream stream) {
  return Call(__func__, [&] {
    RequirePointer(reinterpret_cast<void*>(callback), "callback");
    RequireIndex(block, ACL_CALLBACK_BLOCK + 1, "ways to block");
    const auto found = FindStream(stream);
    if (!SubscriberOf(*found)) throw NotSubscribed("no thread has");
    const Report report = {found.get(), callback, user_data, block == ACL_CALLBACK_BLOCK};
    found->Submit("aclrtLaunchCallback", [report] { Post(report); });
  });
}

aclError aclrtProcessReport(int32_t milliseconds) {
  Report report = {};
  const aclError result = Call(__func__, [&] {
    if (milliseconds < Stream::kForever) {
      throw Refusal(ACL_ERROR_INVALID_PARAM, {"the timeout is ", milliseconds},
                    "give milliseconds, or -1 to wait for ever");
    }
    report = TakeReport(milliseconds);
    const Stream::Turn turn(report.blocks ? report.stream : nullptr);
    report.callback(report.user_data);
  });
  if (report.pending) EndReport(report);
  return result;
}

}  // extern "C"
}  // namespace openatc::acl
