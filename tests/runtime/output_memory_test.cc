// Values of the C interface own their memory, so a result could hold on to an input's.
#include <gtest/gtest.h>

#include <set>
#include <vector>

#include "runtime/model_loader.h"
#include "tests/support/compiled_model.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

TEST(OutputMemory, IsSharedWithNoInputInSequencesOrMaps) {
  const std::string file = OrThrow(CompiledModel(R"(graph @g(%s: seq<f32[2]>, %m: map<i64,f32[]>) {
    return %s as a, %s as b, %m as c, %m as d })"));
  const auto model = OrThrow(LoadModelFromMemory(file, {}));
  const Tensor values = Tensor::Of<float>({2}, {3, 4});
  const Tensor keys = Tensor::OfInts({1, 2});
  const std::vector<Datum> outputs =
      OrThrow(model->Run({Datum::Sequence({values, values}), Datum::Map(keys, values)}));

  std::set<const void*> addresses = {keys.raw(), values.raw()};
  for (const Datum& output : outputs) {
    EXPECT_TRUE(output.items()[0].tensor().SameAs(output.is_map() ? keys : values));
    EXPECT_TRUE(output.items()[1].tensor().SameAs(values));
    for (const Datum& item : output.items()) addresses.insert(item.tensor().raw());
  }
  EXPECT_EQ(addresses.size(), 10);
}

}  // namespace
}  // namespace openatc
