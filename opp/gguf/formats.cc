// Each decoder names the fields of its block in order, with their sizes in bytes. The products are
// rounded in the order that ONNX prescribes.
#include "opp/gguf/formats.h"

#include <llvm/Support/Endian.h>

#include <bit>
#include <cmath>
#include <string>

#include "base/quote.h"
#include "graph/data/scalar.h"
#include "opp/gguf/codebooks.h"

namespace openatc {
namespace {

using Bytes = const uint8_t*;
using llvm::support::endian::read16le;
using llvm::support::endian::read32le;

float HalfFromBits(uint16_t bits) { return static_cast<float>(ReadDouble(DType::kF16, &bits, 0)); }
float Half(Bytes field) { return HalfFromBits(read16le(field)); }

// Field `index` of those of kBits each. Each run of kRun bytes holds kRun fields in its lowest
// bits, the next kRun above those, and so on.
template <int kBits, int kRun = 1>
int Field(Bytes bytes, int index) {
  constexpr int kPlanes = 8 / kBits;
  const int byte = bytes[(index / (kRun * kPlanes) * kRun) + (index % kRun)];
  return (byte >> (index / kRun % kPlanes * kBits)) & ((1 << kBits) - 1);
}

// y[i] = scale(i / kGroup) * level(i)
template <int kElements, int kGroup = kElements>
void Scale(float* y, auto scale, auto level) {
  for (int group = 0; group < kElements / kGroup; ++group) {
    const float factor = scale(group);
    for (int i = group * kGroup; i < (group + 1) * kGroup; ++i) y[i] = factor * level(i);
  }
}

auto OneScale(Bytes half) {
  return [half](int /*group*/) { return Half(half); };
}

// Scale 2, levels.
template <int kElements, auto kLevel>
void DecodeScaled(Bytes block, float* y) {
  Scale<kElements>(y, OneScale(block), [&](int i) { return kLevel(block + 2, i); });
}

// Scale 2, offset 2, levels.
template <auto kLevel>
void DecodeAffine(Bytes block, float* y) {
  const float scale = Half(block);
  const float offset = Half(block + 2);
  for (int i = 0; i < 32; ++i) y[i] = (scale * kLevel(block + 4, i)) + offset;
}

template <auto kLevel, int kMiddle>
int Centred(Bytes levels, int i) {
  return kLevel(levels, i) - kMiddle;
}

int FiveBits(Bytes levels, int i) { return Field<1>(levels, i) << 4 | Field<4, 16>(levels + 4, i); }
int SignedByte(Bytes levels, int i) { return static_cast<int8_t>(levels[i]); }
int SignBit(Bytes levels, int i) { return (2 * Field<1>(levels, i)) - 1; }
int NonLinear(Bytes levels, int i) { return kNonLinearLevels[Field<4, 16>(levels, i)]; }

// Scale 2, a sum that is not needed 2, levels 32.
void DecodeQ81(Bytes block, float* y) {
  Scale<32>(y, OneScale(block), [&](int i) { return SignedByte(block + 4, i); });
}

// Scale 4, levels 256, sums that are not needed 32.
void DecodeQ8K(Bytes block, float* y) {
  Scale<256>(
      y, [&](int) { return std::bit_cast<float>(read32le(block)); },
      [&](int i) { return SignedByte(block + 4, i); });
}

// Each group's scale and offset 16, levels 64, unit of the scales 2, unit of the offsets 2.
void DecodeQ2K(Bytes block, float* y) {
  Scale<256, 16>(
      y, [&, unit = Half(block + 80)](int group) { return unit * (block[group] & 15); },
      [&](int i) { return Field<2, 32>(block + 16, i); });
  const float unit = Half(block + 82);
  for (int i = 0; i < 256; ++i) y[i] -= unit * (block[i / 16] >> 4);
}

// High bits 32, low bits 64, low bits of the scales 8, their high bits 4, their unit 2.
void DecodeQ3K(Bytes block, float* y) {
  Scale<256, 16>(
      y,
      [&, unit = Half(block + 108)](int group) {
        return unit *
               ((Field<2, 4>(block + 104, group) << 4 | Field<4, 8>(block + 96, group)) - 32);
      },
      [&](int i) { return (Field<1, 32>(block, i) << 2 | Field<2, 32>(block + 32, i)) - 4; });
}

// Unit of the scales 2, unit of the offsets 2, both in 6 bits each 12, [high bits 32], low bits
// 128.
template <bool kHasFifthBit>
void DecodeQ4K(Bytes block, float* y) {
  // The last four borrow the top of the first four's bytes.
  const auto six_bits = [&](int group, int which) {
    const int first = block[4 + (4 * which) + (group % 4)];
    return group < 4 ? first & 63 : (first >> 6) << 4 | ((block[8 + group] >> (4 * which)) & 15);
  };
  Scale<256, 32>(
      y, [&, unit = Half(block)](int group) { return unit * six_bits(group, 0); },
      [&](int i) {
        if (!kHasFifthBit) return Field<4, 32>(block + 16, i);
        return Field<1, 32>(block + 16, i) << 4 | Field<4, 32>(block + 48, i);
      });
  const float unit = Half(block + 2);
  for (int i = 0; i < 256; ++i) y[i] -= unit * six_bits(i / 32, 1);
}

// Low bits 128, high bits 64, scales 16, their unit 2.
void DecodeQ6K(Bytes block, float* y) {
  Scale<256, 16>(
      y, [&, unit = Half(block + 208)](int group) { return unit * SignedByte(block + 192, group); },
      [&](int i) { return (Field<2, 32>(block + 128, i) << 4 | Field<4, 64>(block, i)) - 32; });
}

// Unit of the scales 2, their high bits 2, their low bits 4, levels 128.
void DecodeIq4Xs(Bytes block, float* y) {
  Scale<256, 32>(
      y,
      [&, unit = Half(block)](int group) {
        return unit * ((Field<2>(block + 2, group) << 4 | Field<4>(block + 4, group)) - 32);
      },
      [&](int i) { return NonLinear(block + 8, i); });
}

// Runs of 32, 16 and 4 bytes, scale 2. A byte is a fraction whose digits in base 3 are levels.
void DecodeTq1(Bytes block, float* y) {
  Scale<256>(y, OneScale(block + 52), [&](int i) {
    constexpr int kPowers[] = {1, 3, 9, 27, 81};
    const int start = i < 160 ? 0 : (i < 240 ? 32 : 48);
    const int run = i < 160 ? 32 : (i < 240 ? 16 : 4);
    const int place = i - (5 * start);
    return (block[start + (place % run)] * kPowers[place / run] % 256 * 3 / 256) - 1;
  });
}

// Levels 64, scale 2.
void DecodeTq2(Bytes block, float* y) {
  Scale<256>(y, OneScale(block + 64), [&](int i) { return Field<2, 32>(block, i) - 1; });
}

// Twice the value of a 4-bit float, without a negative zero.
int DoubledFloat4(int code) {
  constexpr int kMagnitudes[] = {0, 1, 2, 3, 4, 6, 8, 12};
  return code < 8 ? kMagnitudes[code] : -kMagnitudes[code - 8];
}

// Exponent 1, levels 16.
void DecodeMxFp4(Bytes block, float* y) {
  Scale<32>(
      y, [&](int) { return std::ldexp(1.0F, block[0] - 128); },
      [&](int i) { return DoubledFloat4(Field<4, 16>(block + 1, i)); });
}

// Scales as unsigned 8-bit floats 4, levels 32.
void DecodeNvFp4(Bytes block, float* y) {
  Scale<64, 16>(
      y,
      [&](int group) {
        if (block[group] == 127) return 0.0F;
        const int exponent = (block[group] >> 3) & 15;
        const auto mantissa = static_cast<float>((block[group] & 7) + (exponent > 0 ? 8 : 0));
        return std::ldexp(mantissa, std::max(exponent, 1) - 11);
      },
      [&](int i) { return DoubledFloat4(Field<4, 8>(block + 4, i)); });
}

// In the formats below, eight elements share a row of a codebook, or two rows of four.
struct Octet {
  float scale;
  uint32_t codes;     // as the codebook's rows have them
  unsigned negative;  // a bit for each element
  float shift = 0;    // of the levels
};

template <int kCodeBits>
void DecodeOctets(float* y, const int* levels, auto octet_at) {
  for (int index = 0; index < 32; ++index) {
    const Octet octet = octet_at(index);
    for (int i = 0; i < 8; ++i) {
      const int level = levels[(octet.codes >> (i * kCodeBits)) & ((1 << kCodeBits) - 1)];
      const float value = octet.scale * (static_cast<float>(level) + octet.shift);
      *y++ = (octet.negative >> i & 1) != 0 ? -value : value;
    }
  }
}

// The eighth sign makes the number of negative elements even.
unsigned WithParity(unsigned signs) {
  signs &= 127;
  return signs | (std::popcount(signs) & 1) << 7;
}

float Iq2Scale(float unit, unsigned step) { return unit * (0.5F + step) * 0.25F; }

// Unit 2, then for each four octets: rows 4, and their signs with one scale 4.
void DecodeIq2Xxs(Bytes block, float* y) {
  DecodeOctets<2>(y, kIq2Levels, [&, unit = Half(block)](int i) {
    const Bytes group = block + 2 + (i / 4 * 8);
    const uint32_t word = read32le(group + 4);
    return Octet{Iq2Scale(unit, word >> 28), kIq2XxsRows[group[i % 4]],
                 WithParity(word >> (i % 4 * 7))};
  });
}

// Unit 2, rows with their signs 64, scales 8.
void DecodeIq2Xs(Bytes block, float* y) {
  DecodeOctets<2>(y, kIq2Levels, [&, unit = Half(block)](int i) {
    const unsigned word = read16le(block + 2 + (2 * i));
    return Octet{Iq2Scale(unit, Field<4>(block + 66, i / 2)), kIq2XsRows[word & 511],
                 WithParity(word >> 9)};
  });
}

// Unit 2, low bits of the rows 32, signs 32, high bits of the rows 8, scales 8.
void DecodeIq2S(Bytes block, float* y) {
  DecodeOctets<2>(y, kIq2Levels, [&, unit = Half(block)](int i) {
    return Octet{Iq2Scale(unit, Field<4>(block + 74, i / 2)),
                 kIq2SRows[Field<2>(block + 66, i) << 8 | block[2 + i]], block[34 + i]};
  });
}

// Unit 2, rows 64, then for each four octets their signs with one scale 4.
void DecodeIq3Xxs(Bytes block, float* y) {
  DecodeOctets<4>(y, kIq3XxsLevels, [&, unit = Half(block)](int i) {
    const auto row = [&](int index) -> uint32_t { return kIq3XxsRows[block[2 + index]]; };
    const uint32_t word = read32le(block + 66 + (i / 4 * 4));
    return Octet{unit * (0.5F + (word >> 28)) * 0.5F, row(2 * i) | row((2 * i) + 1) << 16,
                 WithParity(word >> (i % 4 * 7))};
  });
}

// Unit 2, low bits of the rows 64, their high bits 8, signs 32, scales 4.
void DecodeIq3S(Bytes block, float* y) {
  DecodeOctets<4>(y, kIq3SLevels, [&, unit = Half(block)](int i) {
    const auto row = [&](int index) -> uint32_t {
      return kIq3SRows[Field<1>(block + 66, index) << 8 | block[2 + index]];
    };
    return Octet{unit * (1 + (2 * Field<4>(block + 106, i / 4))),
                 row(2 * i) | row((2 * i) + 1) << 16, block[74 + i]};
  });
}

Octet Iq1Octet(float unit, int step, int low_bits, int high_bits, bool shifts_down) {
  return {unit * (1 + (2 * (step & 7))), kIq1Rows[(high_bits & 7) << 8 | low_bits], 0,
          shifts_down ? -0.125F : 0.125F};
}

// Unit 2, low bits of the rows 32, then for each four octets their high bits, scale and shift 2.
void DecodeIq1S(Bytes block, float* y) {
  DecodeOctets<2>(y, kIq1Levels, [&, unit = Half(block)](int i) {
    const int word = read16le(block + 34 + (i / 4 * 2));
    return Iq1Octet(unit, word >> 12, block[2 + i], word >> (i % 4 * 3), word >> 15 != 0);
  });
}

// Low bits of the rows 32, their high bits and shifts 16, and four words of scales 8, whose top
// bits together are the unit.
void DecodeIq1M(Bytes block, float* y) {
  uint16_t bits = 0;
  for (int word = 0; word < 4; ++word) bits |= (block[49 + (2 * word)] >> 4) << (4 * word);
  DecodeOctets<2>(y, kIq1Levels, [&, unit = HalfFromBits(bits)](int i) {
    const int high = Field<4>(block + 32, i);
    const int step = read16le(block + 48 + (i / 8 * 2)) >> (i / 2 % 4 * 3);
    return Iq1Octet(unit, step, block[i], high, high >= 8);
  });
}

constexpr GgufFormat kFormats[] = {
    {"gguf:q1_0", 128, 18, DecodeScaled<128, SignBit>},
    {"gguf:q2_0", 64, 18, DecodeScaled<64, Centred<Field<2>, 1>>},
    {"gguf:q4_0", 32, 18, DecodeScaled<32, Centred<Field<4, 16>, 8>>},
    {"gguf:q4_1", 32, 20, DecodeAffine<Field<4, 16>>},
    {"gguf:q5_0", 32, 22, DecodeScaled<32, Centred<FiveBits, 16>>},
    {"gguf:q5_1", 32, 24, DecodeAffine<FiveBits>},
    {"gguf:q8_0", 32, 34, DecodeScaled<32, SignedByte>},
    {"gguf:q8_1", 32, 36, DecodeQ81},
    {"gguf:q2_k", 256, 84, DecodeQ2K},
    {"gguf:q3_k", 256, 110, DecodeQ3K},
    {"gguf:q4_k", 256, 144, DecodeQ4K<false>},
    {"gguf:q5_k", 256, 176, DecodeQ4K<true>},
    {"gguf:q6_k", 256, 210, DecodeQ6K},
    {"gguf:q8_k", 256, 292, DecodeQ8K},
    {"gguf:iq1_s", 256, 50, DecodeIq1S},
    {"gguf:iq1_m", 256, 56, DecodeIq1M},
    {"gguf:iq2_xxs", 256, 66, DecodeIq2Xxs},
    {"gguf:iq2_xs", 256, 74, DecodeIq2Xs},
    {"gguf:iq2_s", 256, 82, DecodeIq2S},
    {"gguf:iq3_xxs", 256, 98, DecodeIq3Xxs},
    {"gguf:iq3_s", 256, 110, DecodeIq3S},
    {"gguf:iq4_nl", 32, 18, DecodeScaled<32, NonLinear>},
    {"gguf:iq4_xs", 256, 136, DecodeIq4Xs},
    {"gguf:tq1_0", 256, 54, DecodeTq1},
    {"gguf:tq2_0", 256, 66, DecodeTq2},
    {"gguf:mxfp4", 32, 17, DecodeMxFp4},
    {"gguf:nvfp4", 64, 36, DecodeNvFp4},
};

}  // namespace

Result<const GgufFormat*> GgufFormatNamed(std::string_view name) {
  std::string known;
  for (const GgufFormat& format : kFormats) {
    if (format.name == name) return &format;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", format.name);
  }
  return Invalid("there is no format {}", Quote(name)).Fix("use one of " + known);
}

}  // namespace openatc
