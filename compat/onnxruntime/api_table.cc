#include "compat/onnxruntime/api_table.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <utility>

#include "compat/onnxruntime/slot_names.h"

namespace openatc::onnxruntime {
namespace {

constexpr size_t kNoSlot = SIZE_MAX;
thread_local size_t first_trap = kNoSlot;

// For when there is no memory for another. It is never freed.
OrtStatus* const kNoMemory = new OrtStatus{kFail, "out of memory"};

void Release(OrtStatus* status) {
  if (status != kNoMemory) delete status;
}

std::array<char, 160> DescribeTrap(size_t slot) {
  std::array<char, 160> text;
  if (slot < std::size(kSlotNames)) {
    const std::string_view name = kSlotNames[slot].substr(0, kSlotNames[slot].find('!'));
    std::snprintf(text.data(), text.size(), "OpenATC does not implement OrtApi::%.*s",
                  static_cast<int>(name.size()), name.data());
  } else {
    std::snprintf(text.data(), text.size(),
                  "OpenATC does not implement call %zu of OrtApi, which is newer than 1.24", slot);
  }
  return text;
}

[[gnu::noinline]] OrtStatus* Trap(size_t slot) {
  const std::string_view name = slot < std::size(kSlotNames) ? kSlotNames[slot] : "";
  const bool has_status = !name.ends_with('!');
  // Wrappers release null pointers, and nothing else of these kinds can exist.
  if (!has_status && name.starts_with("Release")) return nullptr;
  if (first_trap == kNoSlot) first_trap = slot;
  return has_status ? MakeStatus(kNotImplemented, DescribeTrap(slot).data()) : nullptr;
}

template <size_t kSlot>
OrtStatus* TrapAt() {
  return Trap(kSlot);
}

template <size_t... kSlots>
std::array<void*, sizeof...(kSlots)> Traps(std::index_sequence<kSlots...> /*slots*/) {
  return {reinterpret_cast<void*>(&TrapAt<kSlots>)...};
}

const char* VersionString() { return "1.24.0"; }

void AddStatusCalls(ApiTable& table) {
  table.AddPlain("CreateStatus", [](int code, const char* text) { return MakeStatus(code, text); });
  table.AddPlain("GetErrorCode", [](const OrtStatus* status) { return status ? status->code : 0; });
  table.AddPlain("GetErrorMessage",
                 [](const OrtStatus* status) { return status ? status->message.c_str() : ""; });
  table.AddPlain("ReleaseStatus", Release);
  table.AddPlain("GetBuildInfoString", []() -> const char* { return "OpenATC"; });
}

}  // namespace

OrtStatus* MakeStatus(int code, const char* message) noexcept try {
  return new OrtStatus{code, message == nullptr ? "" : message};
} catch (const std::exception&) {
  return kNoMemory;
}

ApiTable::ApiTable() : slots_(Traps(std::make_index_sequence<kNumSlots>())) {}

OrtStatus* ApiTable::StatusOf(const char* name, const std::exception& exception) noexcept try {
  const bool is_misuse = dynamic_cast<const std::invalid_argument*>(&exception) != nullptr;
  return new OrtStatus{is_misuse ? kInvalidArgument : kFail,
                       std::string(name) + ": " + exception.what()};
} catch (const std::exception&) {
  return kNoMemory;
}

void ApiTable::Set(std::string_view name, void* function) {
  const auto* slot = std::ranges::find_if(
      kSlotNames, [&](std::string_view each) { return each.substr(0, each.find('!')) == name; });
  if (slot == std::end(kSlotNames)) throw std::logic_error("OrtApi has no " + std::string(name));
  slots_[slot - kSlotNames] = function;
}

const OrtApi* TheApi() {
  static const ApiTable table = [] {
    ApiTable filled;
    AddStatusCalls(filled);
    AddRegistrationCalls(filled);
    AddValueCalls(filled);
    AddNodeCalls(filled);
    return filled;
  }();
  return table.get();
}

void CallLibrary(const std::function<OrtStatus*()>& call) {
  const size_t outer_trap = std::exchange(first_trap, kNoSlot);
  const auto check_traps = [&] {
    const size_t trap = std::exchange(first_trap, outer_trap);
    if (trap != kNoSlot) throw std::runtime_error(DescribeTrap(trap).data());
  };
  std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> status(nullptr, Release);
  try {
    status.reset(call());
  } catch (...) {
    check_traps();
    throw;
  }
  check_traps();
  if (status != nullptr && status->code != 0) throw std::runtime_error(status->message);
}

}  // namespace openatc::onnxruntime

// The table only grows, so one serves every version.
const OrtApiBase* openatc_onnxruntime_api_base() {
  static constexpr OrtApiBase kBase = {[](uint32_t) { return openatc::onnxruntime::TheApi(); },
                                       openatc::onnxruntime::VersionString};
  return &kBase;
}
