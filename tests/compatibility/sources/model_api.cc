#include <iostream>

#include "openatc/model.h"

int main(int, char** argv) {
  openatc::LoadOptions options;
  options.threads = 2;
  const openatc::Model model = openatc::Model::Load(argv[1], options);
  const openatc_port input = model.inputs()[0];
  const std::vector<float> x = {1, 2, 3};
  const auto outputs = model.RunNamed({{input.name, openatc::Value::Borrow(x, {3})}});
  std::cout << input.name << '[' << input.dims[0] << ']';
  for (const float y : outputs[0].ToVector<float>()) std::cout << ' ' << y;
  std::cout << '\n';
}
