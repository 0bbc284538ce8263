// Runs a model whose input is a vector of floats, and prints its first output:
//
//   run_model net.om 0.5 1 2
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "openatc/model.h"

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fprintf(stderr, "usage: %s MODEL.om NUMBER...\n", argv[0]);
    return EXIT_FAILURE;
  }
  std::vector<float> x;
  for (int i = 2; i < argc; ++i) {
    char* end = nullptr;
    x.push_back(std::strtof(argv[i], &end));
    if (end == argv[i] || *end != '\0') {
      std::fprintf(stderr, "error: \"%s\" is not a number\n", argv[i]);
      return EXIT_FAILURE;
    }
  }
  try {
    const openatc::Model model = openatc::Model::Load(argv[1]);
    const std::vector<openatc::Value> outputs =
        model.Run({openatc::Value::Borrow(x, {static_cast<int64_t>(x.size())})});
    for (const float y : outputs[0].ToVector<float>()) std::printf("%.9g\n", y);
  } catch (const openatc::ModelError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
