#include "opp/fused_attention/head_layout.h"

#include <algorithm>

#include "opp/fused_attention/fused_attention.h"

namespace openatc {

Status CheckHeadAxes(DimsRef axes, bool features_last) {
  const Dims all = {0, 1, 2, 3};
  if (std::is_permutation(axes.begin(), axes.end(), all.begin(), all.end()) &&
      (!features_last || axes[kFeatureAxis] == 3)) {
    return OkStatus();
  }
  return Invalid("{} is not a usable order of axes", ToString(axes));
}

Result<Shape> ShapeByHeads(const Shape& stored, DimsRef axes, DimsRef heads, bool features_last) {
  if (stored.rank() != 4) return Invalid("an input is {}, and needs rank 4", stored);
  RETURN_IF_ERROR(CheckHeadAxes(axes, features_last));
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(stored[axis]);
  if (heads.empty()) return shape;
  const Dim all = shape[kHeadAxis];
  if (heads.size() != 2 || heads[0] < 0 || heads[1] < 0 ||
      (all.is_constant() && heads[1] > all.value() - heads[0])) {
    return Invalid("{} is not a range of {} heads", ToString(heads), all);
  }
  shape.Set(kHeadAxis, heads[1]);
  return shape;
}

}  // namespace openatc
