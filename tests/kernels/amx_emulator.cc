// Lends the matrix unit to a CPU that has the rest of its instruction set, so that ForEachTarget
// runs the very instructions that ship. Each one traps, and is done here as Intel's manual says.
// The linker's --wrap brings the product's questions to the two functions at the end.
#include <sys/syscall.h>
#include <ucontext.h>

#include <array>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "kernels/simd/cpu_features.h"

namespace {

constexpr int kRows = 16;
constexpr int kWords = 16;
constexpr int kRequestPermission = 0x1023;

struct Configuration {
  uint8_t palette[16];
  uint16_t row_bytes[16];
  uint8_t rows[16];
};

thread_local Configuration configuration;
thread_local std::array<std::array<std::array<uint32_t, kWords>, kRows>, 8> tiles;

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "the matrix unit would fault: %s\n", what);
  std::abort();
}

int RowsOf(int tile) {
  Require(configuration.palette[0] == 1, "the tiles are not configured");
  Require(configuration.row_bytes[tile] == sizeof(tiles[0][0]), "a tile is not 64 bytes wide");
  Require(configuration.rows[tile] >= 1 && configuration.rows[tile] <= kRows, "a tile's rows");
  return configuration.rows[tile];
}

float Flushed(float x) { return std::abs(x) < 0x1p-126F ? std::copysign(0.0F, x) : x; }

[[gnu::target("avx2,fma")]] void AddBf16Products(int sums, int a, int b) {
  for (int row = 0; row < RowsOf(sums); ++row) {
    float even[kWords] = {};
    float odd[kWords] = {};
    const auto add = [](uint32_t x, uint32_t y, float& sum) {
      sum = Flushed(
          std::fma(Flushed(std::bit_cast<float>(x)), Flushed(std::bit_cast<float>(y)), sum));
    };
    for (int k = 0; k < kRows; ++k) {
      for (int n = 0; n < kWords; ++n) {
        add(tiles[a][row][k] << 16, tiles[b][k][n] << 16, even[n]);
        add(tiles[a][row][k] & 0xffff0000, tiles[b][k][n] & 0xffff0000, odd[n]);
      }
    }
    for (int n = 0; n < kWords; ++n) {
      uint32_t& sum = tiles[sums][row][n];
      sum = std::bit_cast<uint32_t>(
          Flushed(Flushed(std::bit_cast<float>(sum)) + Flushed(even[n] + odd[n])));
    }
  }
}

[[gnu::target("avx2")]] void AddByteProducts(int sums, int a, int b) {
  for (int row = 0; row < RowsOf(sums); ++row) {
    for (int k = 0; k < 4 * kRows; ++k) {
      const int shift = k % 4 * 8;
      const int x = static_cast<uint8_t>(tiles[a][row][k / 4] >> shift);
      for (int n = 0; n < kWords; ++n) {
        tiles[sums][row][n] += x * static_cast<int8_t>(tiles[b][k / 4][n] >> shift);
      }
    }
  }
}

// One with a VEX prefix of three bytes, in the map 0F38.
class Instruction {
 public:
  explicit Instruction(greg_t* registers) : registers_(registers) {
    Require(Take<uint8_t>() == 0xc4, "an unknown instruction");
    const auto extensions = static_cast<uint8_t>(~Take<uint8_t>());
    const auto details = Take<uint8_t>();
    prefix = details & 3;
    third = (~details >> 3) & 7;
    opcode = Take<uint8_t>();
    const auto mode = Take<uint8_t>();
    first = (mode >> 3) & 7;
    second = mode & 7;
    has_memory = mode >> 6 != 3;
    if (has_memory) Address(mode >> 6, (extensions >> 3) & 8, (extensions >> 2) & 8);
  }

  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* Row(int row) const { return reinterpret_cast<void*>(base_ + (row * stride_)); }

  int prefix;  // none, 66, F3 or F2
  int opcode;
  int first;
  int second;
  int third;
  bool has_memory;

 private:
  template <typename T>
  T Take() {
    T value;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::memcpy(&value, reinterpret_cast<const void*>(registers_[REG_RIP]), sizeof(T));
    registers_[REG_RIP] += sizeof(T);
    return value;
  }

  void Address(int mode, int high_index, int high_base) {
    static constexpr int kByNumber[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                        REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                        REG_R12, REG_R13, REG_R14, REG_R15};
    int base = second;
    if (second == 4) {
      const auto scaled = Take<uint8_t>();
      const int index = ((scaled >> 3) & 7) + high_index;
      if (index != 4) stride_ = registers_[kByNumber[index]] << (scaled >> 6);
      base = scaled & 7;
    }
    Require(mode != 0 || base != 5, "an address without a base register");
    base_ = registers_[kByNumber[base + high_base]];
    if (mode != 0) base_ += mode == 1 ? Take<int8_t>() : Take<int32_t>();
  }

  greg_t* registers_;
  int64_t base_ = 0;
  int64_t stride_ = 0;
};

void Emulate(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const Instruction in(static_cast<ucontext_t*>(context)->uc_mcontext.gregs);
  auto& tile = tiles[in.first];
  if (in.opcode == 0x49 && in.prefix == 0) {
    configuration = {};
    tiles = {};
    if (in.has_memory) std::memcpy(&configuration, in.Row(0), sizeof(configuration));
    return;
  }
  if (in.opcode == 0x49 && in.prefix == 1) {
    std::memcpy(in.Row(0), &configuration, sizeof(configuration));
    return;
  }
  const int rows = RowsOf(in.first);
  if (in.opcode == 0x49 && in.prefix == 3) {
    tile = {};
  } else if (in.opcode == 0x4b) {
    for (int row = 0; row < rows; ++row) {
      in.prefix == 2 ? std::memcpy(in.Row(row), &tile[row], sizeof(tile[row]))
                     : std::memcpy(&tile[row], in.Row(row), sizeof(tile[row]));
    }
  } else {
    const bool is_bf16 = in.opcode == 0x5c && in.prefix == 2;
    Require(is_bf16 || (in.opcode == 0x5e && in.prefix == 1), "an unknown instruction");
    Require(RowsOf(in.second) == rows && RowsOf(in.third) == kRows, "the tiles' shapes clash");
    (is_bf16 ? AddBf16Products : AddByteProducts)(in.first, in.second, in.third);
  }
}

}  // namespace

const openatc::CpuFeatures& RealCpu() asm("__real__ZN7openatc7ThisCpuEv");
const openatc::CpuFeatures& LentCpu() asm("__wrap__ZN7openatc7ThisCpuEv");
int64_t RealCall(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t,
                 int64_t) asm("__real_syscall");
int64_t LentCall(int64_t number, int64_t a, int64_t b, int64_t c, int64_t d, int64_t e,
                 int64_t f) asm("__wrap_syscall");

const openatc::CpuFeatures& LentCpu() {
  static const openatc::CpuFeatures kCpu = [] {
    openatc::CpuFeatures cpu = RealCpu();
    cpu.amx = cpu.avx512_bf16 && cpu.avx512_vnni;
    return cpu;
  }();
  return kCpu;
}

int64_t LentCall(int64_t number, int64_t a, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f) {
  if (number != SYS_arch_prctl || static_cast<int>(a) != kRequestPermission || RealCpu().amx) {
    return RealCall(number, a, b, c, d, e, f);
  }
  struct sigaction action = {};
  action.sa_sigaction = Emulate;
  action.sa_flags = SA_SIGINFO;
  return sigaction(SIGILL, &action, nullptr);
}
