// Reads an image's 48 numbers from standard input, and prints the network's scores.
#include <iostream>
#include <iterator>
#include <vector>

#include "openatc/model.h"

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: classify MODEL.om < NUMBERS\n";
    return 2;
  }
  const openatc::Model model = openatc::Model::Load(argv[1]);
  const std::vector<float> image(std::istream_iterator<float>(std::cin), {});
  const auto outputs = model.Run({openatc::Value::Borrow(image, {1, 3, 4, 4})});
  std::cout.precision(9);
  for (const float score : outputs[0].ToVector<float>()) std::cout << score << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
