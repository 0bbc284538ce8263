// Refuses each allocation of a call in turn. The call fails with the right code or gives the right
// answer, and the next one works.
// A sanitizer brings its own allocator, which cannot be replaced.
#ifndef IS_SANITIZED

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "base/file.h"
#include "base/thread_pool.h"
#include "ge/ge_ir_build.h"
#include "onnx/defs/parser.h"
#include "openatc/model.h"
#include "parser/onnx_parser.h"
#include "tests/support/interfaces.h"

namespace {

std::atomic<bool> is_scarce = false;
std::atomic<bool> stays_scarce = false;
std::atomic<int64_t> allocations_left = 0;
std::atomic<bool> has_no_threads = false;

bool Refuses() {
  if (!is_scarce) return false;
  const int64_t left = allocations_left--;
  if (left > 0 || (left < 0 && !stays_scarce)) return false;
  errno = ENOMEM;
  return true;
}

}  // namespace

// NOLINTBEGIN: these replace the C library's functions, which operator new calls too.
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void* malloc(size_t size) noexcept { return Refuses() ? nullptr : __libc_malloc(size); }
void* calloc(size_t count, size_t size) noexcept {
  return Refuses() ? nullptr : __libc_calloc(count, size);
}
void* realloc(void* memory, size_t size) noexcept {
  return Refuses() ? nullptr : __libc_realloc(memory, size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return Refuses() ? nullptr : __libc_memalign(alignment, size);
}
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) noexcept {
  static const auto real =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return has_no_threads ? EAGAIN : real(thread, attributes, start, argument);
}
}
// NOLINTEND

namespace openatc {
namespace {

// The wide Concat outgrows the inline room of LLVM's vectors.
constexpr char kNetwork[] = R"(<ir_version: 8, opset_import: ["": 13]>
g (float[1,8,16,16] x) => (float[1,8,16,16] y) {
  size = Constant<value = int64[4] {8, 64, 3, 3}>()
  w = ConstantOfShape<value = float[1] {0.001}>(size)
  wide = Concat<axis = 1>(x, x, x, x, x, x, x, x)
  c = Conv<pads = [1, 1, 1, 1]>(wide, w)
  r = Relu(c)
  n = Constant<value = int64 {2}>()
  on = Constant<value = bool {1}>()
  l = Loop(n, on, r) <body = b (int64 i, bool go, float[1,8,16,16] a) => (bool more, float[1,8,16,16] s) {
    more = Identity(go)
    s = MatMul(a, x) }>
  y = Add(l, x)
})";

// Whether `call` came as far as the allocation that is refused.
bool WithScarceMemory(int64_t allowed, bool for_good, FunctionRef<void()> call) {
  allocations_left = allowed;
  stays_scarce = for_good;
  is_scarce = true;
  call();
  is_scarce = false;
  return allocations_left < 0;
}

// The longer form is OPENATC_FAULT_STRIDE=1.
int64_t Stride(int64_t usual) {
  const char* given = std::getenv("OPENATC_FAULT_STRIDE");
  return given == nullptr ? usual : std::stoll(given);
}

std::string OnnxBytes() {
  onnx::ModelProto model;
  const auto parsed = onnx::OnnxParser::Parse(model, kNetwork);
  EXPECT_TRUE(parsed.IsOK()) << parsed.ErrorMessage();
  return model.SerializeAsString();
}

class Compiler {
 public:
  bool Build() {
    return ge::aclgrphParseONNXFromMem(onnx_.data(), onnx_.size(), {}, graph_) == 0 &&
           ge::aclgrphBuildModel(graph_, {}, built_) == 0;
  }
  std::string bytes() const {
    return {reinterpret_cast<const char*>(built_.data.get()), built_.length};
  }

 private:
  std::string onnx_ = OnnxBytes();
  ge::Graph graph_;
  ge::ModelBufferData built_;
};

// The interfaces print each failure.
class Quiet : public testing::Test {
 protected:
  Quiet() { testing::internal::CaptureStderr(); }
  ~Quiet() override { testing::internal::GetCapturedStderr(); }
};

class OutOfMemory : public Quiet, public testing::WithParamInterface<Interface> {
 protected:
  void SetUp() override {
    Compiler compiler;
    ASSERT_TRUE(compiler.Build());
    ASSERT_TRUE(WriteFile(path_, compiler.bytes()).ok());
    std::iota(x_.begin(), x_.end(), 0.0F);
    ASSERT_EQ(Loaded()->Run(x_, expected_), Outcome::kOk);
  }
  void TearDown() override {
    has_no_threads = false;
    std::remove(path_.c_str());
  }

  std::unique_ptr<Caller> Loaded() const {
    std::unique_ptr<Caller> caller = GetParam().make();
    EXPECT_EQ(caller->Load(path_.c_str(), /*copy=*/false), Outcome::kOk);
    return caller;
  }
  bool RunsRight(Caller& caller) const {
    Image y{};
    return caller.Run(x_, y) == Outcome::kOk && y == expected_;
  }
  // The other interfaces are thin layers over that of C.
  static int64_t StrideOfInterface() { return Stride(GetParam().name == std::string("C") ? 1 : 7); }

  std::string path_ = fmt::format("{}scarce-{}.om", testing::TempDir(), getpid());
  Image x_{};
  Image expected_{};
};

TEST_P(OutOfMemory, InALoad) {
  for (const bool for_good : {false, true}) {
    int failures = 0;
    for (int64_t allowed = 0;; allowed += StrideOfInterface()) {
      const std::unique_ptr<Caller> caller = GetParam().make();
      Outcome outcome{};
      const auto load = [&] { outcome = caller->Load(path_.c_str(), /*copy=*/true); };
      if (!WithScarceMemory(allowed, for_good, load)) break;
      ASSERT_NE(outcome, Outcome::kOtherFailure) << allowed;
      if (outcome != Outcome::kOk) ++failures;
      if (outcome == Outcome::kOk) {
        ASSERT_TRUE(RunsRight(*caller)) << allowed;
      }
    }
    EXPECT_GT(failures, 10);
    EXPECT_TRUE(RunsRight(*Loaded()));
  }
}

TEST_P(OutOfMemory, InARun) {
  for (const bool for_good : {false, true}) {
    int failures = 0;
    for (int64_t allowed = 0;; allowed += StrideOfInterface()) {
      const std::unique_ptr<Caller> caller = Loaded();
      Image y{};
      Outcome outcome{};
      if (!WithScarceMemory(allowed, for_good, [&] { outcome = caller->Run(x_, y); })) break;
      ASSERT_TRUE(outcome == Outcome::kOk ? y == expected_ : outcome == Outcome::kOutOfMemory)
          << allowed;
      if (outcome != Outcome::kOk) ++failures;
      ASSERT_TRUE(RunsRight(*caller)) << allowed;
    }
    EXPECT_GT(failures, 3);
  }
}

TEST_P(OutOfMemory, ForThreads) {
  has_no_threads = true;
  const std::unique_ptr<Caller> caller = Loaded();
  if (GetParam().name == std::string("AclStream")) {
    Image y{};
    EXPECT_EQ(caller->Run(x_, y), Outcome::kOutOfMemory);
    has_no_threads = false;
  }
  EXPECT_TRUE(RunsRight(*caller));
}

INSTANTIATE_TEST_SUITE_P(Through, OutOfMemory, testing::ValuesIn(Interfaces()),
                         testing::PrintToStringParamName());

class OutOfMemoryInTheCompiler : public Quiet {
 protected:
  // A constant that could not be folded is left to the run, so the file may differ.
  static void ExpectSameAnswer(const std::string& bytes, const std::string& reference) {
    if (bytes == reference) return;
    EXPECT_THAT(AnswerOf(bytes), testing::Pointwise(testing::FloatNear(1e-5), AnswerOf(reference)));
  }

 private:
  static std::vector<float> AnswerOf(const std::string& bytes) {
    const Value x = Value::Copy(std::vector<float>(Image().size(), 0.05F), {1, 8, 16, 16});
    return Model::LoadFromMemory(bytes.data(), bytes.size()).Run({x}).at(0).ToVector<float>();
  }
};

TEST_F(OutOfMemoryInTheCompiler, FailsOrGivesTheSameAnswer) {
  Compiler plain;
  ASSERT_TRUE(plain.Build());
  for (const bool for_good : {false, true}) {
    int failures = 0;
    for (int64_t allowed = 0;; allowed += Stride(37)) {
      Compiler compiler;
      bool is_built = false;
      if (!WithScarceMemory(allowed, for_good, [&] { is_built = compiler.Build(); })) break;
      if (!is_built) ++failures;
      if (is_built) ExpectSameAnswer(compiler.bytes(), plain.bytes());
    }
    EXPECT_GT(failures, 10);
  }
}

TEST(OutOfMemoryInAJob, ReachesTheCallerAndLeavesThePoolWhole) {
  ThreadPool pool(2);
  for (const int thrower : {0, 1, 0, 1}) {
    std::atomic<int> inside = 0;
    const auto job = [&](int64_t, int worker) {
      for (++inside; inside < 2;) std::this_thread::yield();
      if (worker == thrower) throw std::bad_alloc();
    };
    EXPECT_THROW(pool.Run(2, job), std::bad_alloc);
  }
  std::atomic<int64_t> sum = 0;
  pool.Run(100, [&](int64_t task, int) { sum += task; });
  EXPECT_EQ(sum, 4950);
}

}  // namespace
}  // namespace openatc

#endif
