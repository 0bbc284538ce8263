// libFuzzer's program for all targets: fuzzer --target=NAME [libFuzzer's arguments].
#include <cstdio>
#include <cstdlib>

#include "tests/fuzz/targets.h"

namespace {

using openatc::fuzz::Chance;

const openatc::fuzz::Target* target = nullptr;

std::string_view View(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// libFuzzer passes over the arguments that start with two dashes.
int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (const std::string_view argument : llvm::ArrayRef<char*>(*argv, *argc)) {
    for (const auto& known : openatc::fuzz::Targets()) {
      if (argument == fmt::format("--target={}", known.name)) target = &known;
    }
  }
  if (target != nullptr) return 0;
  for (const auto& known : openatc::fuzz::Targets()) fmt::print("--target={}\n", known.name);
  std::exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const bool kShowsErrors = std::getenv("OPENATC_FUZZ_VERBOSE") != nullptr;
  const openatc::Status status = openatc::fuzz::Try(*target, View(data, size));
  if (kShowsErrors) fmt::print(stderr, "{}\n", status.ok() ? "accepted" : status.ToString());
  return 0;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor,
                                 size_t donor_size, uint8_t* result, size_t max_size,
                                 unsigned seed) {
  Chance chance(seed, LLVMFuzzerMutate);
  std::string input(View(data, size));
  target->mutate(input, View(donor, donor_size), chance);
  return input.copy(reinterpret_cast<char*>(result), max_size);
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  return LLVMFuzzerCustomCrossOver(data, size, data, size, data, max_size, seed);
}

}  // extern "C"
