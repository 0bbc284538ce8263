// Events, which order one stream after another and measure time.
#include <future>
#include <utility>

#include "acl/acl_rt.h"
#include "compat/acl/context.h"
#include "compat/acl/handles.h"

namespace openatc::acl {
namespace {

using Clock = std::chrono::steady_clock;

struct Event {
  static constexpr char kKind[] = "event";
  std::shared_future<Clock::time_point> time;  // not valid until the event is recorded

  void Wait() const {
    if (time.valid()) time.wait();
  }
};

Clock::time_point TimeOf(aclrtEvent handle) {
  const auto time = Find<Event>(handle)->time;
  if (time.valid() && time.wait_for(Clock::duration::zero()) == std::future_status::ready) {
    return time.get();
  }
  throw Refusal(ACL_ERROR_INVALID_PARAM, {"the event has not happened"},
                "record it, and synchronise first");
}

}  // namespace

extern "C" {

aclError aclrtCreateEvent(aclrtEvent* event) {
  return Call(__func__, [&] {
    RequirePointer(event, "event");
    *event = NewHandle(std::make_shared<Event>());
  });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return Call(__func__, [&] { Release<Event>(event); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return Call(__func__, [&] {
    Find<Event>(event);
    const auto promise = std::make_shared<std::promise<Clock::time_point>>();
    Event recorded = {promise->get_future().share()};
    FindStream(stream)->Submit("aclrtRecordEvent", [promise] { promise->set_value(Clock::now()); });
    Rebind(event, std::move(recorded));
  });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return Call(__func__, [&] {
    Find<Event>(event);
    FindStream(stream);
    Rebind(event, Event());
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return Call(__func__, [&] { Find<Event>(event)->Wait(); });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return Call(__func__, [&] {
    FindStream(stream)->Submit("aclrtStreamWaitEvent",
                               [awaited = *Find<Event>(event)] { awaited.Wait(); });
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return Call(__func__, [&] {
    const std::chrono::duration<float, std::milli> elapsed = TimeOf(end) - TimeOf(start);
    Required(milliseconds, "milliseconds") = elapsed.count();
  });
}

}  // extern "C"
}  // namespace openatc::acl
