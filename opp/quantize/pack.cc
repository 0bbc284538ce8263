// Pack and Unpack. Along an axis, each group of codes is the digits of one number, and the numbers
// are a stream of bits that fills words from their low end.
#include <algorithm>
#include <bit>
#include <cstdint>

#include "opp/norm/lines.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

constexpr TypeSet kWordTypes{DType::kU8, DType::kU32};

struct Grouping {
  static Result<Grouping> Of(const Attributes& attrs) {
    const bool has_bits = attrs.Has("bits");
    if (has_bits == attrs.Has("radix") || has_bits == attrs.Has("group_size")) {
      return Invalid("the width of the codes is missing, or is given twice")
          .Fix("give either bits, or both radix and group_size");
    }
    if (has_bits) {
      const int64_t bits = attrs.Int("bits");
      if (bits < 1 || bits > 8) return Invalid("bits is {}", bits).Fix("use 1 to 8");
      return Grouping{int64_t{1} << bits, 1, static_cast<int>(bits)};
    }
    const int64_t radix = attrs.Int("radix");
    const int64_t size = attrs.Int("group_size");
    if (radix < 2 || radix > 256) return Invalid("radix is {}", radix).Fix("use 2 to 256");
    int64_t limit = 1;
    bool fits = size >= 1;
    for (int64_t i = 0; fits && i < size; ++i) fits = !__builtin_mul_overflow(limit, radix, &limit);
    if (!fits) {
      return Invalid("group_size is {}", size)
          .Fix(fmt::format("use 1 or more, with {}^group_size under 2^63", radix));
    }
    return Grouping{radix, size, static_cast<int>(std::bit_width<uint64_t>(limit - 1))};
  }

  Dim Words(Dim codes, DType word) const {
    return CeilDiv(CeilDiv(codes, size) * bits, BitsOf(word));
  }

  int64_t radix;
  int64_t size;
  int bits;  // of a group's number
};

// One line of a tensor along the axis.
template <typename T>
struct Line {
  T& operator[](int64_t index) const { return first[index * stride]; }

  T* first;
  int64_t stride;
};

// Holds a word that is partly used, and a group's number.
using BitQueue = unsigned __int128;

template <typename Word>
void PackLine(const Grouping& group, Line<const uint8_t> codes, int64_t count, Line<Word> words) {
  constexpr int kWordBits = 8 * sizeof(Word);
  BitQueue queue = 0;
  int queued = 0;
  int64_t written = 0;
  for (int64_t begin = 0; begin < count; begin += group.size) {
    uint64_t number = 0;
    for (int64_t i = std::min(begin + group.size, count); i-- > begin;) {
      number = (number * group.radix) + codes[i];
    }
    queue |= BitQueue{number} << queued;
    for (queued += group.bits; queued >= kWordBits; queued -= kWordBits, queue >>= kWordBits) {
      words[written++] = static_cast<Word>(queue);
    }
  }
  if (queued > 0) words[written] = static_cast<Word>(queue);
}

template <typename Word>
void UnpackLine(const Grouping& group, Line<const Word> words, Line<uint8_t> codes, int64_t count) {
  BitQueue queue = 0;
  int queued = 0;
  int64_t read = 0;
  for (int64_t begin = 0; begin < count; begin += group.size) {
    for (; queued < group.bits; queued += 8 * sizeof(Word)) {
      queue |= BitQueue{words[read++]} << queued;
    }
    uint64_t number = static_cast<uint64_t>(queue) & ((uint64_t{1} << group.bits) - 1);
    queue >>= group.bits;
    queued -= group.bits;
    const int64_t last = std::min(begin + group.size, count) - 1;
    for (int64_t i = begin; i < last; ++i, number /= group.radix) codes[i] = number % group.radix;
    codes[last] = number < group.radix ? number : number % group.radix;
  }
}

// Calls `convert` with matching lines of input 0 and the output.
template <typename From, typename To>
void ForEachLinePair(RunContext& c, int axis,
                     FunctionRef<void(Line<const From>, Line<To>)> convert) {
  const AxisSplit from = SplitAtAxis(c.input(0).dims(), axis);
  const AxisSplit to = SplitAtAxis(c.output(0).dims(), axis);
  ForEachLine(c.pool(), to, [&](int64_t first) {
    const int64_t outer = first / (to.count * to.inner);
    convert({c.input<From>(0) + (outer * from.count * from.inner) + (first % to.inner), from.inner},
            {c.output<To>(0) + first, to.inner});
  });
}

void Grouped(OpDeclaration& op) {
  op.ATTR(axis, Int, -1).OPTIONAL_ATTR(bits, Int).OPTIONAL_ATTR(radix, Int);
  op.OPTIONAL_ATTR(group_size, Int).DATATYPE(W, kWordTypes);
}

Status InferWordType(InferContext& c) {
  ASSIGN_OR_RETURN(c.output(0).dtype, DTypeNumbered(c.attrs().Int("output_type")));
  if (kWordTypes.Has(c.output(0).dtype)) return OkStatus();
  return Invalid("output_type cannot be {}", c.output(0).dtype).Fix("use u8 or u32");
}

Status InferPack(InferContext& c) {
  ASSIGN_OR_RETURN(const Grouping group, Grouping::Of(c.attrs()));
  ASSIGN_OR_RETURN(const int axis, AxisOf(c));
  const Dim words = group.Words(c.shape(0)[axis], c.output(0).dtype);
  return c.SetShape(0, ReplaceAxis(c.shape(0), axis, {words}));
}

Status RunPack(RunContext& c) {
  ASSIGN_OR_RETURN(const Grouping group, Grouping::Of(c.attrs()));
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), c.input(0).rank()));
  for (const uint8_t code : c.input(0).values<uint8_t>()) {
    if (code < group.radix) continue;
    return Invalid("the code {} is not below {}", code, group.radix)
        .Fix("clip the codes, or give them more bits");
  }
  return Dispatch<uint8_t, uint32_t>(c.output(0).dtype(), [&]<typename Word>(Word) {
    ForEachLinePair<uint8_t, Word>(c, axis, [&](Line<const uint8_t> codes, Line<Word> words) {
      PackLine(group, codes, c.input(0).dim(axis), words);
    });
  });
}

REG_OP(Pack)
    .Doc("Packs small unsigned codes into words along an axis, low bits first.")
    .INPUT(X, "u8")
    .OUTPUT(Y, "W")
    .With(Grouped)
    .ATTR(output_type, Int, DType::kU8)
    .InferType(InferWordType)
    .Infer(InferPack)
    .Kernel(RunPack);

Status InferUnpack(InferContext& c) {
  ASSIGN_OR_RETURN(const Grouping group, Grouping::Of(c.attrs()));
  ASSIGN_OR_RETURN(const int axis, AxisOf(c));
  RETURN_IF_ERROR(ExpectOneElement(c, 1, "count"));
  const auto listed = c.ints(1);
  const Dim count = listed ? listed->front() : Dim::Unknown();
  RETURN_IF_ERROR(ExpectNotNegative(count, "count"));
  const Dim words = c.shape(0)[axis];
  // The first test refuses a count so large that the second could not be worked out.
  if (ProvablyAtLeast(count, (words * BitsOf(c.dtype(0)) * group.size) + 1) ||
      ProvablyDiffer(group.Words(count, c.dtype(0)), words)) {
    return Invalid("{} codes do not fill the {} words along axis {} of {}", count, words, axis,
                   c.shape(0))
        .Fix("give the count and the attributes with which the codes were packed");
  }
  return c.SetShape(0, ReplaceAxis(c.shape(0), axis, {count}));
}

Status RunUnpack(RunContext& c) {
  ASSIGN_OR_RETURN(const Grouping group, Grouping::Of(c.attrs()));
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), c.input(0).rank()));
  return Dispatch<uint8_t, uint32_t>(c.input(0).dtype(), [&]<typename Word>(Word) {
    ForEachLinePair<Word, uint8_t>(c, axis, [&](Line<const Word> words, Line<uint8_t> codes) {
      UnpackLine(group, words, codes, c.output(0).dim(axis));
    });
  });
}

REG_OP(Unpack)
    .Doc("Takes `count` codes out of the words that Pack made.")
    .INPUT(X, "W")
    .INPUT(count, "i64")
    .OUTPUT(Y, "u8")
    .With(Grouped)
    .Infer(InferUnpack)
    .Kernel(RunUnpack);

}  // namespace
}  // namespace openatc
