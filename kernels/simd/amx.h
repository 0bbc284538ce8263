// Intel's matrix unit: eight registers, called tiles, of 16 rows of 64 bytes.
#pragma once

#include <cstdint>

namespace openatc {

inline constexpr int64_t kAmxRows = 16;
inline constexpr int64_t kAmxRowBytes = 64;
inline constexpr int64_t kAmxTileBytes = kAmxRows * kAmxRowBytes;

// Whether the instruction set in use has the unit. The first call asks Linux for leave to use it,
// after which the whole process needs larger signal stacks. So only a product that would use it
// asks.
bool HasAmx();

// The rows of each tile, if `rows` are shared out evenly among the fewest pairs of tiles.
constexpr int64_t EvenTileRows(int64_t rows) {
  const int64_t tiles = (rows + kAmxRows - 1) / kAmxRows;
  const int64_t even = tiles > 1 ? tiles + (tiles % 2) : 1;
  return (rows + even - 1) / even;
}

#ifdef __x86_64__
// Sets this thread's tiles up, and then as they were: some libraries set them up only once.
class AmxScope {
 public:
  // The tiles of sums and of A have so many rows, and take as many cycles.
  explicit AmxScope(int64_t rows = kAmxRows);
  ~AmxScope();
  AmxScope(const AmxScope&) = delete;
  AmxScope& operator=(const AmxScope&) = delete;

 private:
  struct alignas(64) Configuration {
    uint8_t palette[16];
    uint16_t row_bytes[16];
    uint8_t rows[16];
  };

  Configuration outer_{};
};

// g++'s intrinsics do not say that they touch memory, so it would drop the stores before them.
template <int kTile>
[[gnu::always_inline]] inline void LoadTile(const void* from, int64_t stride = kAmxRowBytes) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
}

// For what will not be read again soon, and should push nothing out of L1.
template <int kTile>
[[gnu::always_inline]] inline void StreamTile(const void* from, int64_t stride = kAmxRowBytes) {
  asm volatile("tileloaddt1 (%0,%1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
}

template <int kTile>
[[gnu::always_inline]] inline void StoreTile(void* to, int64_t stride = kAmxRowBytes) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(to), "r"(stride), "i"(kTile) : "memory");
}

template <int kTile>
[[gnu::always_inline]] inline void ZeroTile() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
}

enum class AmxFactors : uint8_t { kBf16, kUnsignedBySignedBytes };

template <AmxFactors kFactors, int kSums, int kA, int kB>
[[gnu::always_inline]] inline void MultiplyTiles() {
  if constexpr (kFactors == AmxFactors::kBf16) {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kA), "i"(kB));
  } else {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kA), "i"(kB));
  }
}

// Up to 32 x 32 sums in tiles 0 to 3, with their rows of A in 4 and 5, and their panels of B in 6
// and 7. A tile is loaded as late, and used as early, as can be: loading waits for its last use.
template <AmxFactors kFactors, bool kIsTall, bool kIsWide>
struct AmxBlock {
  // The first tile of an operand, and how far its rows and its second tile are.
  struct Operand {
    const char* data;
    int64_t stride;
    int64_t second;
  };

  [[gnu::always_inline]] static void Zero() {
    ZeroTile<0>();
    if constexpr (kIsWide) ZeroTile<1>();
    if constexpr (kIsTall) ZeroTile<2>();
    if constexpr (kIsTall && kIsWide) ZeroTile<3>();
  }

  [[gnu::always_inline]] static void Load(const char* sums, int64_t stride, int64_t second) {
    LoadTile<0>(sums, stride);
    if constexpr (kIsWide) LoadTile<1>(sums + kAmxRowBytes, stride);
    if constexpr (kIsTall) LoadTile<2>(sums + second, stride);
    if constexpr (kIsTall && kIsWide) LoadTile<3>(sums + second + kAmxRowBytes, stride);
  }

  [[gnu::always_inline]] static void Store(char* sums, int64_t stride, int64_t second) {
    StoreTile<0>(sums, stride);
    if constexpr (kIsWide) StoreTile<1>(sums + kAmxRowBytes, stride);
    if constexpr (kIsTall) StoreTile<2>(sums + second, stride);
    if constexpr (kIsTall && kIsWide) StoreTile<3>(sums + second + kAmxRowBytes, stride);
  }

  // Adds a product. An operand that is not new is in its tiles already.
  template <bool kHasNewA = true, bool kHasNewB = true>
  [[gnu::always_inline]] static void Add(const Operand& a, const Operand& b) {
    if constexpr (kHasNewA) StreamTile<4>(a.data, a.stride);
    if constexpr (kHasNewB) LoadTile<6>(b.data, b.stride);
    MultiplyTiles<kFactors, 0, 4, 6>();
    if constexpr (kIsWide) {
      if constexpr (kHasNewB) LoadTile<7>(b.data + b.second, b.stride);
      MultiplyTiles<kFactors, 1, 4, 7>();
    }
    if constexpr (kIsTall) {
      if constexpr (kHasNewA) StreamTile<5>(a.data + a.second, a.stride);
      MultiplyTiles<kFactors, 2, 5, 6>();
      if constexpr (kIsWide) MultiplyTiles<kFactors, 3, 5, 7>();
    }
  }
};

// Calls `body` with the AmxBlock for what remains.
template <AmxFactors kFactors, typename Body>
[[gnu::always_inline]] inline void WithAmxBlock(bool is_tall, int64_t columns, const Body& body) {
  if (is_tall) {
    columns > kAmxRows ? body(AmxBlock<kFactors, true, true>())
                       : body(AmxBlock<kFactors, true, false>());
  } else {
    columns > kAmxRows ? body(AmxBlock<kFactors, false, true>())
                       : body(AmxBlock<kFactors, false, false>());
  }
}
#endif

}  // namespace openatc
