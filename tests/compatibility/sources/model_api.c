#include <stdio.h>

#include "openatc/model_c.h"

int main(int argc, char** argv) {
  const float x[] = {1, 2, 3};
  const int64_t dims[] = {3};
  const openatc_load_options options = {.struct_size = sizeof(options), .copy = 1};
  openatc_tensor tensor = {OPENATC_F32, 1, dims, x, sizeof(x)};
  openatc_model* model = NULL;
  openatc_value* input = NULL;
  openatc_value* output = NULL;
  if (argc != 2 || openatc_model_load(argv[1], &options, &model) ||
      openatc_value_of_tensor(&tensor, 0, &input) ||
      openatc_model_run(model, NULL, (const openatc_value* const*)&input, 1, &output) ||
      openatc_value_tensor(output, &tensor)) {
    return 1;
  }
  const float* y = tensor.data;
  const openatc_port* port = openatc_model_input(model, 0);
  printf("%s[%d] %g %g %g\n", port->name, (int)port->dims[0], y[0], y[1], y[2]);
  openatc_value_free(input);
  openatc_value_free(output);
  openatc_model_free(model);
  return 0;
}
