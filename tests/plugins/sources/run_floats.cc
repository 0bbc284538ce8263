// Runs a model on the floats 1, 2 and 3, and prints its first output.
#include <cstdio>
#include <vector>

#include "openatc/model.h"

int main(int /*argc*/, char** argv) {
  const std::vector<float> x = {1, 2, 3};
  const auto outputs = openatc::Model::Load(argv[1]).Run({openatc::Value::Borrow(x, {3})});
  for (const float y : outputs[0].ToVector<float>()) std::printf("%g ", y);
}
