// A custom operator library for ONNX Runtime, which knows nothing of OpenATC. It calls the host's
// table by slot, and the tests run it in ONNX Runtime too, which proves the numbers.
#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

struct Base {
  void* const* (*get_api)(uint32_t version);
};

#ifdef LINKED
extern "C" const Base* OrtGetApiBase();
#endif

namespace {

enum Slot {
  kCreateStatus = 0,
  kGetErrorMessage = 2,
  kCreateEnv = 3,
  kCreateDomain = 26,
  kAddToDomain = 27,
  kAddDomain = 28,
  kGetData = 51,
  kFillStrings = 52,
  kCreateType = 57,
  kSetElementType = 58,
  kSetDims = 59,
  kGetRank = 61,
  kGetDims = 62,
  kGetType = 65,
  kFloatAttr = 85,
  kStringAttr = 87,
  kCountInputs = 88,
  kGetInput = 90,
  kGetOutput = 91,
  kReleaseStatus = 93,
  kReleaseType = 99,
  kStringLength = 127,
  kGetString = 128,
  kIntsAttr = 163,
  kConstantInput = 249,
  kRuleInput = 268,
  kRuleOutput = 270,
  kParallelFor = 274
};
enum Type { kAny = 0, kF32 = 1, kI64 = 7, kText = 8 };
enum Arity { kRequired, kOptional, kVariadic };

using Dims = std::vector<int64_t>;
using Ports = std::vector<std::pair<Type, Arity>>;
using Kernel = std::function<void(void* context)>;

void* const* api = nullptr;

template <typename... Args>
void* Try(Slot slot, Args... args) {
  return reinterpret_cast<void* (*)(Args...)>(api[slot])(args...);
}

template <typename... Args>
void Call(Slot slot, Args... args) {
  void* status = Try(slot, args...);
  if (status == nullptr) return;
  const std::string message = static_cast<const char*>(Try(kGetErrorMessage, status));
  Try(kReleaseStatus, status);
  throw std::runtime_error(message);
}

template <typename T, typename... Args>
T Get(Slot slot, Args... args) {
  T result = {};
  Call(slot, args..., &result);
  return result;
}

Dims DimsOfType(void* type) {
  Dims dims(Get<size_t>(kGetRank, type));
  Call(kGetDims, type, dims.data(), dims.size());
  return dims;
}

struct Tensor {
  explicit Tensor(void* value) : value(value) {
    if (value == nullptr) return;
    void* type = Get<void*>(kGetType, value);
    dims = DimsOfType(type);
    Try(kReleaseType, type);
    for (const int64_t dim : dims) size *= dim;
  }
  template <typename T = float>
  T* data() const {
    return Get<T*>(kGetData, value);
  }

  void* value;
  Dims dims;
  int64_t size = 1;
};

Tensor Input(void* c, size_t index) { return Tensor(Get<void*>(kGetInput, c, index)); }
Tensor Output(void* c, size_t index, const Dims& dims) {
  return Tensor(Get<void*>(kGetOutput, c, index, dims.data(), dims.size()));
}

std::string Text(void* info, const char* name) {
  std::string text(Get<size_t>(kStringAttr, info, name, nullptr), '\0');
  size_t size = text.size();
  Call(kStringAttr, info, name, text.data(), &size);
  return text.substr(0, size - 1);
}

// It begins as OrtCustomOp does, at version 18.
struct Op {
  uint32_t version = 18;
  void* (*create)(const Op*, void*, void*) = [](const Op* op, void*, void* info) -> void* {
    return new Kernel(op->make(info));
  };
  const char* (*get_name)(const Op*) = [](const Op* op) { return op->name; };
  const char* (*provider)(const Op*) = [](const Op*) -> const char* { return nullptr; };
  Type (*input_type)(const Op*, size_t) = [](const Op* op, size_t i) { return op->in[i].first; };
  size_t (*num_inputs)(const Op*) = [](const Op* op) { return op->in.size(); };
  Type (*output_type)(const Op*, size_t) = [](const Op* op, size_t i) { return op->out[i].first; };
  size_t (*num_outputs)(const Op*) = [](const Op* op) { return op->out.size(); };
  void (*compute)(Kernel*, void*) = [](Kernel* kernel, void* c) { (*kernel)(c); };
  void (*destroy)(Kernel*) = [](Kernel* kernel) { delete kernel; };
  Arity (*in_arity)(const Op*, size_t) = [](const Op* op, size_t i) { return op->in[i].second; };
  Arity (*out_arity)(const Op*, size_t) = [](const Op* op, size_t i) { return op->out[i].second; };
  int (*memory_type)(const Op*, size_t) = [](const Op*, size_t) { return 0; };
  int (*least_inputs)(const Op*) = [](const Op*) { return 2; };
  int (*inputs_are_alike)(const Op*) = [](const Op*) { return 1; };
  int (*least_outputs)(const Op*) = [](const Op*) { return 1; };
  int (*outputs_are_alike)(const Op*) = inputs_are_alike;
  void* create_v2 = nullptr;
  void* (*compute_v2)(Kernel*, void*) = nullptr;
  void* (*infer)(const Op*, void*) = nullptr;
  int (*get_first_opset)(const Op*) = [](const Op* op) { return op->first_opset; };
  int (*get_last_opset)(const Op*) = [](const Op* op) { return op->last_opset; };
  void* in_place[2] = {};
  size_t (*get_aliases)(int**, int**) = nullptr;
  void (*release_aliases)(int*, int*) = [](int*, int*) {};

  const char* name = nullptr;
  Ports in;
  Ports out;
  Kernel (*make)(void* info) = nullptr;
  int first_opset = 1;
  int last_opset = 1000;
};

// y = factor * x + bias, and optionally the sum of x.
Kernel Affine(void* info) {
  float factor = 2;
  Try(kReleaseStatus, Try(kFloatAttr, info, "factor", &factor));
  return [factor](void* c) {
    const Tensor x = Input(c, 0);
    const Tensor bias = Input(c, 1);
    const float* from = x.data();
    float* y = Output(c, 0, x.dims).data();
    std::function<void(size_t)> job = [&](size_t i) {
      y[i] = factor * from[i] + (bias.value ? *bias.data() : 0);
    };
    const auto run = +[](void* user, size_t i) { (*static_cast<decltype(job)*>(user))(i); };
    Call(kParallelFor, c, run, static_cast<size_t>(x.size), size_t{3}, &job);
    const Tensor sum = Output(c, 1, {});
    if (sum.value) *sum.data() = 0;
    for (int64_t i = 0; sum.value && i < x.size; ++i) *sum.data() += from[i];
  };
}

void* SameShape(const Op*, void* c) {
  const Dims dims = DimsOfType(Get<void*>(kRuleInput, c, size_t{0}));
  void* type = Get<void*>(kCreateType);
  Call(kSetElementType, type, kF32);
  Call(kSetDims, type, dims.data(), dims.size());
  void* status = Try(kRuleOutput, c, size_t{0}, type);
  Try(kReleaseType, type);
  return status;
}

template <typename T, int kStep>
Kernel Step(void*) {
  return [](void* c) {
    const Tensor x = Input(c, 0);
    std::transform(x.data<T>(), x.data<T>() + x.size, Output(c, 0, x.dims).data<T>(),
                   [](T value) { return value + kStep; });
  };
}

// Its inputs in the order of an attribute. They have elements of 4 bytes.
Kernel Pick(void* info) {
  auto size = Get<size_t>(kIntsAttr, info, "order", nullptr);
  Dims order(size);
  Call(kIntsAttr, info, "order", order.data(), &size);
  return [order](void* c) {
    for (size_t i = 0; i < order.size(); ++i) {
      const Tensor x = Input(c, order[i] % Get<size_t>(kCountInputs, c));
      std::copy_n(x.data<char>(), 4 * x.size, Output(c, i, x.dims).data<char>());
    }
  };
}

// Zeros. Only the run knows their rank.
Kernel Zeros(void*) {
  return [](void* c) {
    const Tensor shape = Input(c, 0);
    const Tensor y = Output(c, 0, {shape.data<int64_t>(), shape.data<int64_t>() + shape.size});
    std::fill_n(y.data(), y.size, 0);
  };
}

Kernel Suffix(void* info) {
  return [suffix = Text(info, "suffix")](void* c) {
    const Tensor x = Input(c, 0);
    std::deque<std::string> texts;
    std::vector<const char*> pointers;
    for (size_t i = 0; i < static_cast<size_t>(x.size); ++i) {
      std::string& text = texts.emplace_back(Get<size_t>(kStringLength, x.value, i), '\0');
      Call(kGetString, x.value, text.size(), i, text.data());
      pointers.push_back(text.append(suffix).c_str());
    }
    Call(kFillStrings, Output(c, 0, x.dims).value, pointers.data(), pointers.size());
  };
}

// The first element of its input if that is a constant, and otherwise -1.
Kernel Peek(void* info) {
  int is_constant = 0;
  const Tensor x(Get<void*>(kConstantInput, info, size_t{0}, &is_constant));
  return [seen = is_constant ? *x.data() : -1](void* c) { *Output(c, 0, {}).data() = seen; };
}

// Its output is its input's memory, of which it changes one element.
Kernel Poke(void*) {
  return [](void* c) { *Output(c, 0, Input(c, 0).dims).data() = 9; };
}

Kernel Fail(void* info) {
  return [how = Text(info, "how")](void* c) {
    if (how == "throw") throw std::runtime_error("thrown on purpose");
    if (how == "lacking") Get<void*>(kCreateEnv, 2, "name");
    if (how == "overlooked") Try(kReleaseStatus, Try(kCreateEnv, 2, "name", nullptr));
    if (how == "null") Input(c, 7).data();
    if (how == "negative") Output(c, 0, {-3});
    if (how != "forget") Output(c, 0, {0});
  };
}

}  // namespace

extern "C" void* RegisterCustomOps(void* options, const Base* base) {
#ifdef LINKED
  base = OrtGetApiBase();
#endif
  api = base->get_api(17);
#ifdef REFUSES
  return Try(kCreateStatus, 1, "no licence");
#endif
  static std::deque<Op> ops;
  void* domain = Get<void*>(kCreateDomain, "test");
  const auto add = [&](const char* name, Ports in, Ports out, Kernel (*make)(void*)) -> Op& {
    Op& op = ops.emplace_back();
    op.name = name;
    op.in = std::move(in);
    op.out = std::move(out);
    op.make = make;
    Call(kAddToDomain, domain, &op);
    return op;
  };
  const Ports one = {{kF32, kRequired}};
  const Ports two = {{kF32, kRequired}, {kF32, kOptional}};
  const Ports ints = {{kI64, kRequired}};
  add("OrtAffine", two, two, Affine);
  add("OrtShaped", one, one, Step<float, 1>).infer = SameShape;
  add("OrtTyped", one, one, Step<float, 1>);
  add("OrtTyped", ints, ints, Step<int64_t, 2>);
  add("OrtVersioned", one, one, Step<float, 1>).last_opset = 2;
  add("OrtVersioned", one, one, Step<float, 3>).first_opset = 3;
  add("OrtPick", {{kAny, kVariadic}}, {{kAny, kVariadic}}, Pick);
  add("OrtZeros", ints, one, Zeros);
  add("OrtSuffix", {{kText, kRequired}}, {{kText, kRequired}}, Suffix);
  add("OrtPeek", one, one, Peek);
  add("OrtPoke", one, one, Poke).get_aliases = [](int** inputs, int** outputs) {
    static int first = 0;
    *inputs = *outputs = &first;
    return size_t{1};
  };
  add("OrtFail", one, one, Fail);
  add("OrtStatus", one, one, Fail).compute_v2 = [](Kernel*, void*) {
    return Try(kCreateStatus, 2, "returned on purpose");
  };
  return Try(kAddDomain, options, domain);
}
