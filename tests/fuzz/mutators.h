// Changes to an input that keep enough of its form to get past the first checks.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>

namespace openatc::fuzz {

class Chance {
 public:
  using ByteMutator = size_t (*)(uint8_t* data, size_t size, size_t max_size);
  Chance(unsigned seed, ByteMutator mutate) : engine_(seed), mutate_(mutate) {}

  int Below(size_t count) { return static_cast<int>(engine_() % count); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  // Small, near `old`, or at the edge of a type.
  int64_t Integer(int64_t old);
  double Real();
  void ChangeBytes(std::string& bytes);

 private:
  std::minstd_rand engine_;
  ByteMutator mutate_;
};

// Parts may come from `donor`, which is another input of the same target, or this one.
using Mutator = void (*)(std::string& input, std::string_view donor, Chance& chance);

void MutateText(std::string& input, std::string_view donor, Chance& chance);
void MutateOnnx(std::string& input, std::string_view donor, Chance& chance);
void MutateCaffe(std::string& input, std::string_view donor, Chance& chance);
void MutateTensorFile(std::string& input, std::string_view donor, Chance& chance);
// Writes the checksums again, so that the change reaches the reader.
void MutateOfflineModel(std::string& input, std::string_view donor, Chance& chance);

}  // namespace openatc::fuzz
