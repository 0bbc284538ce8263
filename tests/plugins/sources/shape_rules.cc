// Shape rules that were written for the sizes of one model, and know nothing of samples.
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "openatc/claims.h"
#include "openatc/kernel.h"

namespace {

using openatc::OpContext;
using openatc::OpSchema;

void Log(const char* variable, const std::string& line) {
  if (const char* path = std::getenv(variable)) std::ofstream(path, std::ios::app) << line << '\n';
}

int64_t Within(int64_t n, int64_t least, int64_t most) {
  if (n < least || n > most) throw std::invalid_argument("the size is out of range");
  return n;
}

int64_t Asserted(int64_t n, int64_t least, int64_t most) {
  assert(n >= least && n <= most);
  return n;
}

int64_t Exits(int64_t n) {
  if (n < 4) std::exit(3);
  return n;
}

int64_t OddPart(int64_t n) {
  volatile int64_t rest = n;
  while (rest % 2 == 0) rest = rest / 2;
  return rest;
}

int64_t SizeBy(const std::string& rule, int64_t size) {
  using N = int64_t;
  static const std::map<std::string, std::function<N(N)>> rules = {
      {"divides", [](N n) { return (n - 3) / (n / 4) + 1; }},
      {"asserts", [](N n) { return (Asserted(n, 4, INT64_MAX) - 4) / 2 + 1; }},
      {"asserts a limit", [](N n) { return std::min<N>(Asserted(n, 0, 32768), 4096); }},
      {"exits", Exits},
      {"hangs", OddPart},
      {"allocates", [](N n) { return static_cast<N>(std::vector<double>(n, 1).size()); }},
      {"limit", [](N n) { return std::min<N>(Within(n, 0, 32768), 4096); }},
      {"near limit", [](N n) { return std::min<N>(Within(n, 0, 32768), 32767); }},
      {"near least", [](N n) { return std::max<N>(Within(n, 80, INT64_MAX), 100); }},
      {"far limit", [](N n) { return std::min<N>(n, 120000); }},
      {"chunks", [](N n) { return (n + 479999) / 480000; }},
      {"differences", [](N n) { return std::max<N>(n - 1, 0); }},
      {"at least one", [](N n) { return std::max<N>(n, 1); }},
      {"overlap", [](N n) { return n != 0 ? (n - 1) * 2 + 8 : 0; }},
      {"bounded", [](N n) { return Within(n, 1, 32768) / 2; }},
      {"window", [](N n) { return (n - 5) / 2 + 1; }},
      {"valid", [](N n) { return n - 4; }},
      {"refuses", [](N n) { return (Within(n, 5, INT64_MAX) - 5) / 2 + 1; }},
      {"zero is free", [](N n) { return n > 0 ? n + 2 : -1; }},
      {"in an int", [](N n) { return static_cast<int32_t>(3 * n); }},
      {"in a float", [](N n) { return static_cast<N>(static_cast<float>(n) * 2.0F); }},
      {"trap", [](N n) { return n == 77 ? 5 : n / 2; }}};
  return size < 0 ? -1 : rules.at(rule)(size);
}

// The rule changes the last axis but one of an image, and the last of anything else.
void Infer(const OpContext& c) {
  Log("RULE_LOG", std::to_string(getpid()));
  std::vector<int64_t> dims = c.input(0).dims();
  const size_t image_axis = c.Bool("channels_last") ? 1 : 2;
  int64_t& size = dims[dims.size() == 4 ? image_axis : dims.size() - 1];
  size = SizeBy(c.String("rule"), size);
  c.SetOutput(0, dims);
}

struct Ones : openatc::OpKernel {
  explicit Ones(const OpContext& /*context*/) {}
  void Run(const OpContext& c) override {
    Log("RUN_LOG", "ran");
    std::fill_n(c.output(0).data<float>(), c.output(0).size(), 1.0F);
  }
};

bool RegisterAll() {
  for (const char* name : {"Sized", "PureSized"}) {
    OpSchema(name)
        .Input("x", "T", {OPENATC_F32})
        .Output("y", "T")
        .String("rule", "")
        .Bool("channels_last", false)
        .Infer(Infer)
        .Register();
    openatc::RegisterKernel<Ones>(name);
  }
  return true;
}

OPENATC_REGISTRAR(bool) = RegisterAll();

}  // namespace

OPENATC_CLAIM(PureSized, OPENATC_PURE | OPENATC_CHANNELS_LAST);
