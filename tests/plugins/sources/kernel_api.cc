// Operators on the public kernel API, in C++ and in its C form.
#include <algorithm>

#include "openatc/kernel.h"
#include "register/register.h"

namespace {

using openatc::OpContext;
using openatc::OpKernel;
using openatc::OpSchema;

// Also reports how often it has prepared and run.
class WeightedSum : public OpKernel {
 public:
  explicit WeightedSum(const OpContext& c) : weights_(c.Floats("weights")), bias_(c.Float("bias")) {
    if (weights_.size() != c.num_inputs()) throw std::invalid_argument("one weight for each input");
  }
  void Prepare(const OpContext& c) override {
    size_ = c.output(0).size();
    ++prepares_;
  }
  void Run(const OpContext& c) override {
    double* sums = c.Scratch<double>(size_);
    c.ParallelFor(size_, 100, [&](int64_t begin, int64_t end) {
      std::fill(sums + begin, sums + end, bias_);
      for (size_t k = 0; k < weights_.size(); ++k) {
        const float* x = c.input(k).data<const float>();
        for (int64_t i = begin; i < end; ++i) sums[i] += weights_[k] * x[i];
      }
      std::copy(sums + begin, sums + end, c.output(0).data<float>() + begin);
    });
    c.output(1).data<int64_t>()[0] = prepares_;
    c.output(1).data<int64_t>()[1] = ++runs_;
  }

 private:
  std::vector<float> weights_;
  float bias_;
  int64_t size_ = 0;
  int64_t prepares_ = 0;
  int64_t runs_ = 0;
};

void InferWeightedSum(const OpContext& c) {
  for (size_t k = 1; k < c.num_inputs(); ++k) {
    if (c.input(k).dims() != c.input(0).dims()) throw std::invalid_argument("the shapes differ");
  }
  c.SetOutput(0, c.input(0).dims());
  c.SetOutput(1, {2});
}

// 0, step, 2 * step and so on, as many as the input says.
struct Steps : OpKernel {
  explicit Steps(const OpContext& /*c*/) {}
  void Run(const OpContext& c) override {
    const openatc::OpTensor y = c.output(0);
    for (int64_t i = 0; i < y.size(); ++i) y.data<int64_t>()[i] = i * c.Int("step");
  }
};

void InferSteps(const OpContext& c) {
  const int64_t* count = c.input_values<int64_t>(0);
  c.SetOutput(0, {count == nullptr ? -1 : *count}, OPENATC_I64);
}

// It has no rule, so the kernel makes the output: the bytes of `word`.
// Doubles each string, and adds an axis. It writes `extra` elements too many.
struct Words : OpKernel {
  explicit Words(const OpContext& c) : extra(c.Int("extra")) {}
  void Run(const OpContext& c) override {
    std::vector<int64_t> dims = c.input(0).dims();
    dims.push_back(1);
    const int64_t size = c.SetOutput(0, dims).size();
    for (int64_t i = 0; i < size; ++i) {
      c.SetString(0, i + extra, c.input(0).string(i) + c.input(0).string(i));
    }
  }
  int64_t extra;
};

struct Spell : OpKernel {
  explicit Spell(const OpContext& c) : word(c.String("word")) {}
  void Run(const OpContext& c) override {
    if (word == "forget") return;
    if (word == "misread") c.Int("upper");
    if (word == "greed") c.Scratch<double>(SIZE_MAX / 2);
    const size_t index = word == "stray" ? 1 : 0;
    auto* y = c.SetOutput(index, {static_cast<int64_t>(word.size())}).data<uint8_t>();
    for (const char letter : word) *y++ = c.Bool("upper") ? letter - 'a' + 'A' : letter;
  }
  std::string word;
};

std::string Describe(const openatc_schema_port* ports, size_t count) {
  std::string text;
  for (const openatc_schema_port* port = ports; port != ports + count; ++port) {
    text += std::string(" ") + port->name + ":" + std::to_string(port->arity) + ":" +
            (port->symbol == nullptr ? "" : port->symbol) + ":" + std::to_string(port->dtypes);
    if (port->count != nullptr) text += std::string("*") + port->count;
  }
  return text;
}

// A line for each operator, with the defaults that are single ints.
std::string DescribeOperators() {
  std::string text;
  for (const auto& op : openatc::ListOperators()) {
    const openatc_schema& s = *op->schema;
    text += std::string(s.name) + "|" + s.doc + "|" + Describe(s.inputs, s.num_inputs) + "|" +
            Describe(s.outputs, s.num_outputs) + "|";
    for (const openatc_attr* attr = s.attrs; attr != s.attrs + s.num_attrs; ++attr) {
      text += std::string(" ") + attr->name + (attr->is_required != 0 ? "!" : "");
      if (attr->kind != OPENATC_ATTR_INT || attr->count != 1) continue;
      text += "=" + std::to_string(*static_cast<const int64_t*>(attr->values));
    }
    text += "|";
    for (size_t i = 0; i < op->num_devices; ++i) text += std::string(" ") + op->devices[i];
    text += std::string("|") + op->library + "\n";
  }
  return text;
}

int RunListing(openatc_context* context, void* /*state*/) {
  const std::string text = DescribeOperators();
  const auto size = static_cast<int64_t>(text.size());
  const openatc_operand* y = openatc_context_set_output(context, 0, OPENATC_U8, 1, &size);
  if (y == nullptr) return 1;
  std::memcpy(y->data, text.data(), y->bytes);
  return 0;
}

bool RegisterAll() {
  // A kernel may come before its schema.
  openatc::RegisterKernel<WeightedSum>("WeightedSum");
  OpSchema("WeightedSum", "Adds tensors.")
      .Input("x", "T", {OPENATC_F32}, OPENATC_DYNAMIC)
      .Output("y", "T")
      .Output("calls", nullptr, {OPENATC_I64})
      .RequiredAttr("weights", OPENATC_ATTR_FLOAT, /*is_list=*/true)
      .Float("bias", 0.5F)
      .Infer(InferWeightedSum)
      .Register();
  OpSchema("Steps").Input("count").Output("y").Int("step", 3).Infer(InferSteps).Register();
  openatc::RegisterKernel<Steps>("Steps");
  OpSchema("Spell")
      .Input("unused", nullptr, {}, OPENATC_OPTIONAL)
      .Output("y", nullptr, {OPENATC_U8})
      .String("word", "abc")
      .Bool("upper", false)
      .Ints("ints", {})
      .Floats("floats", {1, 2})
      .Register();
  openatc::RegisterKernel<Spell>("Spell");

  OpSchema("Words")
      .Input("x", nullptr, {OPENATC_STRING})
      .Output("y", nullptr, {OPENATC_STRING})
      .Flag(OPENATC_TAKES_STRINGS)
      .Flag(OPENATC_TAKES_ANY_ATTRIBUTE)
      .Register();
  openatc::RegisterKernel<Words>("Words");

  OpSchema("Counted")
      .Input("x", nullptr, {}, OPENATC_DYNAMIC, "N")
      .Output("y")
      .RequiredAttr("N", OPENATC_ATTR_INT)
      .Register();
  for (const char* device : {"opencl", "cuda", "opencl"}) {
    openatc::RegisterKernel<Steps>("Counted", openatc::KernelOptions().Device(device));
  }

  OpSchema("Listing").Input("x").Output("y", nullptr, {OPENATC_U8}).Register();
  openatc_kernel listing = {};
  listing.struct_size = sizeof(listing);
  listing.run = RunListing;
  openatc_register_kernel("Listing", &listing);

  listing.run = nullptr;
  openatc_register_kernel("Idle", &listing);
  OpSchema("Twins").Input("x").Input("x").Output("y").Register();
  return openatc_register_schema(nullptr) != 0;
}

OPENATC_REGISTRAR(bool) = RegisterAll();

}  // namespace

#define MAP(type) \
  REGISTER_CUSTOM_OP(#type).FrameworkType(domi::ONNX).OriginOpType("test::1::" #type)

MAP(WeightedSum);
MAP(Steps);
MAP(Spell);
MAP(Listing);
