#include "plugin/claims.h"

#include <exception>

#include "openatc/claims.h"

namespace openatc {
namespace {

struct ClaimBits {
  uint64_t bits;
};

uint64_t BitsOf(const std::string& library, const Pieces& pieces) {
  uint64_t bits = 0;
  for (const Piece* piece : pieces.ranked) {
    const auto* claimed = piece->As<ClaimBits>();
    if (claimed != nullptr && piece->library == library) bits |= claimed->bits;
  }
  return bits;
}

}  // namespace

Claims ClaimsAmong(const Pieces& pieces) {
  uint64_t bits = pieces.kernels.empty() ? 0 : ~uint64_t{0};
  for (const KernelDef& kernel : pieces.kernels) bits &= BitsOf(kernel.library, pieces);
  return {.is_pure = (bits & OPENATC_PURE) != 0,
          .is_elementwise = (bits & OPENATC_ELEMENTWISE) != 0,
          .works_in_place = (bits & OPENATC_IN_PLACE) != 0,
          .takes_channels_last = (bits & OPENATC_CHANNELS_LAST) != 0};
}

}  // namespace openatc

// A claim that a later release adds only permits something, so it is safe to pass over.
int openatc_register_claims(const char* op_name, uint64_t claims) try {
  if (op_name == nullptr) return 1;
  openatc::RegisterPiece(op_name, openatc::ClaimBits{claims}, "claims");
  return 0;
} catch (const std::exception&) {
  return 1;
}
