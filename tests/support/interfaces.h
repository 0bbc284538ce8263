// Loads and runs a model through each public interface. It takes one f32[1,8,16,16], and gives one.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <ostream>

namespace openatc {

using Image = std::array<float, size_t{8} * 16 * 16>;

enum class Outcome : uint8_t { kOk, kOutOfMemory, kOtherFailure };

// Its methods take no memory of their own, unless the interface is inline.
class Caller {
 public:
  virtual ~Caller() = default;
  // With two threads, where the interface has a say. `copy` is OPENATC_COPY_MODELS where not.
  virtual Outcome Load(const char* path, bool copy) = 0;
  virtual Outcome Run(const Image& x, Image& y) = 0;
};

struct Interface {
  const char* name;
  std::unique_ptr<Caller> (*make)();
};
inline void PrintTo(const Interface& interface, std::ostream* out) { *out << interface.name; }

std::array<Interface, 5> Interfaces();

}  // namespace openatc
