// Operators with claims, true and false, and with shape rules that free dims should pass.
#include "openatc/claims.h"

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "openatc/kernel.h"

namespace {

using openatc::OpContext;
using openatc::OpSchema;
using Dims = std::vector<int64_t>;
using Body = std::function<void(const OpContext&, float& state)>;

class Kernel : public openatc::OpKernel {
 public:
  explicit Kernel(Body body) : body_(std::move(body)) {}
  void Run(const OpContext& c) override { body_(c, state_); }

 private:
  Body body_;
  float state_ = 0;
};

void Add(const OpSchema& schema, const char* name, const Body& body,
         const openatc::KernelOptions& options = {}) {
  schema.Register();
  const auto make = [body](const OpContext&) { return std::make_unique<Kernel>(body); };
  openatc::RegisterKernel(name, make, options);
}

OpSchema Unary(const char* name) {
  return OpSchema(name).Input("x", "T", {OPENATC_F32}).Output("y", "T");
}

void SameShape(const OpContext& c) { c.SetOutput(0, c.input(0).dims()); }

// x * x + a number that is stored when it is compiled, unless it has a flaw.
void Square(const OpContext& c, float& runs) {
  const std::string flaw = c.String("flaw");
  const float* x = c.input(0).data<float>();
  auto* y = c.output(0).data<float>();
  const int64_t size = c.input(0).size();
  if (flaw == "caches" && runs == 0) runs = x[0];
  const float bias = std::stof(c.stored()) + (flaw == "counts" ? runs++ : runs) +
                     (flaw == "largest" ? *std::max_element(x, x + size) : 0);
  for (int64_t i = 0; i < size; ++i) {
    if (flaw == "overwrites") y[i] = 0;
    y[i] = x[i] * x[flaw == "mirrors" ? size - 1 - i : i] + bias;
  }
  if (flaw == "tells" && size > 0) y[0] = x == y ? 1 : 0;
}

// a + 2 * b, broadcast, unless it has a flaw.
void AddTwice(const OpContext& c, float&) {
  const Dims dims = c.output(0).dims();
  const std::string flaw = c.String("flaw");
  if (flaw == "refuses" && c.input(0).dims() != c.input(1).dims())
    throw std::invalid_argument("unequal shapes");
  const auto at = [&](size_t input, int64_t index) {
    const Dims own = flaw == "reads_on" ? dims : c.input(input).dims();
    int64_t offset = 0;
    int64_t stride = 1;
    for (size_t back = 1; back <= own.size(); index /= dims[dims.size() - back++]) {
      offset += index % dims[dims.size() - back] % own[own.size() - back] * stride;
      stride *= own[own.size() - back];
    }
    return c.input(input).data<float>()[offset];
  };
  for (int64_t i = 0; i < c.output(0).size(); ++i) {
    c.output(0).data<float>()[i] = at(0, i) + 2 * at(1, i);
  }
}

// The channels in reverse, and their sum over each image.
void FlipChannels(const OpContext& c, float&) {
  const Dims dims = c.input(0).dims();
  const bool is_last = c.Bool("channels_last") && !c.Bool("ignores_layout");
  const int64_t channels = is_last ? dims.back() : dims[1];
  const int64_t image = c.input(0).size() / dims[0];
  const int64_t stride = is_last ? 1 : image / channels;
  const float* x = c.input(0).data<float>();
  std::fill_n(c.output(1).data<float>(), dims[0], 0.0F);
  for (int64_t i = 0; i < c.input(0).size(); ++i) {
    const int64_t channel = i / stride % channels;
    c.output(0).data<float>()[i] = x[i + (channels - 1 - 2 * channel) * stride];
    c.output(1).data<float>()[i / image] += x[i];
  }
}

void Transposed(const OpContext& c, float&) {
  const Dims dims = c.input(0).dims();
  for (int64_t i = 0; i < c.input(0).size(); ++i) {
    c.output(0).data<float>()[i % dims[1] * dims[0] + i / dims[1]] = c.input(0).data<float>()[i];
  }
}

// Its input is [n,m].
Dims ShapedDims(const std::string& rule, int64_t n, int64_t m) {
  const std::map<std::string, Dims> shapes = {
      {"same", {n, m}},
      {"swap", {m, 7, n}},
      {"grow", {n + 2, 3 * m - 1}},
      {"flat", {2 * n * m}},
      {"join", {n + m}},
      {"halve", {n, m / 2}},
      {"ceil", {n, (m + 159) / 160}},
      {"window", {n, std::max<int64_t>(0, (m - 4) / 2 + 1)}},
      {"clamp", {n, std::min<int64_t>(m, 512)}},
      {"round", {n, (m + 7) / 8 * 8}},
      {"trap", {n, m == 77 ? 5 : m}},
      {"open trap", {n, m == 77 ? -1 : m}}};
  return shapes.at(rule);
}

__attribute__((constructor)) void RegisterAll() {
  const auto store = [](const OpContext& c) { c.Store("0.5"); };
  Add(Unary("Square").String("flaw", "").Infer(SameShape), "Square", Square,
      openatc::KernelOptions().Compile(store));
  Add(Unary("AddTwice").Input("b", "T").String("flaw", ""), "AddTwice", AddTwice);
  Add(Unary("FlipChannels")
          .Output("sum", "T")
          .Bool("channels_last", false)
          .Bool("ignores_layout", false)
          .Infer([](const OpContext& c) {
            SameShape(c);
            c.SetOutput(1, {c.input(0).dims()[0]});
          }),
      "FlipChannels", FlipChannels);
  const auto count = [](const OpContext& c, float&) {
    for (int64_t i = 0; i < c.output(0).size(); ++i) {
      c.output(0).data<float>()[i] = static_cast<float>(i);
    }
  };
  Add(Unary("Shaped").String("rule", "same").Infer([](const OpContext& c) {
    const Dims x = c.input(0).dims();
    Dims y = ShapedDims(c.String("rule"), x[0], x[1]);
    if (x[0] < 0 || x[1] < 0) y.assign(y.size(), -1);
    c.SetOutput(0, y);
  }),
      "Shaped", count);
  Add(Unary("Grows").Infer([](const OpContext& c) { c.SetOutput(0, {c.input(0).size() + 1}); }),
      "Grows", count);
  Add(Unary("Transposed").Infer([](const OpContext& c) {
    c.SetOutput(0, {c.input(0).dims()[1], c.input(0).dims()[0]});
  }),
      "Transposed", Transposed);
  Add(Unary("LacksLayout").Infer(SameShape), "LacksLayout", count);
}

}  // namespace

OPENATC_CLAIM(Square, OPENATC_PURE | OPENATC_ELEMENTWISE | OPENATC_IN_PLACE);
OPENATC_CLAIM(AddTwice, OPENATC_ELEMENTWISE | OPENATC_IN_PLACE);
OPENATC_CLAIM(FlipChannels, OPENATC_CHANNELS_LAST);
OPENATC_CLAIM(Transposed, OPENATC_IN_PLACE);
OPENATC_CLAIM(Grows, OPENATC_ELEMENTWISE);
OPENATC_CLAIM(LacksLayout, OPENATC_CHANNELS_LAST);
