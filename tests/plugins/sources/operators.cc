// Operators that show what the adapter does. Each is test::1::NAME to parsers.cc.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "acl/acl_rtc.h"
#include "graph/custom_op.h"
#include "graph/operator_reg.h"
#include "register/op_impl_registry.h"

// clang-format off
namespace ge {
REG_OP(Probe).INPUT(x, TensorType({DT_FLOAT, DT_QINT8})).OUTPUT(y, "T").REQUIRED_ATTR(alpha, Float)
    .ATTR(fail_in, String, "").ATTR(throw_in, String, "").ATTR(padding, Int, 0)
    .OP_END_FACTORY_REG(Probe)
REG_OP(Recompiled).INPUT(x, "T").INPUT(w, "T").OUTPUT(y, "T").OP_END_FACTORY_REG(Recompiled)
REG_OP(Rtc).INPUT(x, "T").OUTPUT(y, "T").REQUIRED_ATTR(source, String)
    .ATTR(options, ListString, {}).OP_END_FACTORY_REG(Rtc)
REG_OP(Positives).INPUT(x, TensorType::ALL()).OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Positives)
REG_OP(OldIota).INPUT(n, "T").OUTPUT(y, "U").ATTR(step, Int, 1).OP_END_FACTORY_REG(OldIota)
REG_OP(NewIota).INPUT(n, "T").OUTPUT(y, "U").ATTR(step, Int, 1).OP_END_FACTORY_REG(NewIota)
REG_OP(Twice).INPUT(x, "T").OUTPUT(y, "T").OP_END_FACTORY_REG(Twice)
REG_OP(Ports).OPTIONAL_INPUT(first, "T").INPUT(second, "T").DYNAMIC_INPUT(rest, "T")
    .DYNAMIC_OUTPUT(sums, "T").OP_END_FACTORY_REG(Ports)
REG_OP(Increment).INPUT(x, "T").OUTPUT(y, "T").OP_END_FACTORY_REG(Increment)
REG_OP(Echo).INPUT(x, "T").OUTPUT(text, TensorType({DT_UINT8})).ATTR(flag, Bool, true)
    .ATTR(rows, ListListInt, {{1}, {2, 3}}).OP_END_FACTORY_REG(Echo)
REG_OP(Faulty).INPUT(x, "T").OUTPUT(y, "T").REQUIRED_ATTR(fault, String).OP_END_FACTORY_REG(Faulty)
    // clang-format on

    IMPLEMT_VERIFIER(OldIota, VerifyIota) {
  return op.get_attr_step() > 0 ? GRAPH_SUCCESS : GRAPH_FAILED;
}
VERIFY_FUNC_REG(OldIota, VerifyIota);

IMPLEMT_INFERFUNC(OldIota, InferIota) {
  Tensor n;
  int64_t size = UNKNOWN_DIM;
  if (op.GetInputConstData("n", n) == GRAPH_SUCCESS) std::memcpy(&size, n.GetData(), sizeof(size));
  return op.update_output_desc_y(TensorDesc(Shape({size}), FORMAT_ND, DT_INT32));
}
INFER_FUNC_REG(OldIota, InferIota);

COMMON_INFER_FUNC_REG(Increment, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));
COMMON_INFER_FUNC_REG(Faulty, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));
}  // namespace ge

namespace {

using ge::GRAPH_FAILED;
using ge::GRAPH_SUCCESS;
using ge::graphStatus;
using Context = gert::EagerOpExecutionContext;

template <typename T>
T* MakeVector(Context* c, size_t output, int64_t size, ge::DataType type) {
  gert::Tensor* tensor = c->MallocOutputTensor(output, {{size}, {size}}, {}, type);
  return tensor == nullptr ? nullptr : tensor->GetData<T>();
}

gert::Tensor* MakeLikeInput(Context* c) {
  const gert::Tensor* x = c->GetInputTensor(0);
  return c->MallocOutputTensor(0, x->GetShape(), x->GetFormat(), x->GetDataType(), x->GetSize());
}

graphStatus Scale(Context* c, float factor) {
  const float* x = c->GetInputTensor(0)->GetData<float>();
  gert::Tensor* y = MakeLikeInput(c);
  if (x == nullptr || y == nullptr) return GRAPH_FAILED;
  return c->ParallelFor(y->GetShapeSize(), 1000, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y->GetData<float>()[i] = x[i] * factor;
  });
}

// alpha * x, where alpha gets to Execute only through Compile and Serialize. Each callback writes
// a line to $PROBE_LOG, and fails or throws if the attributes name it.
class Probe : public ge::EagerExecuteOp,
              public ge::ShapeInferOp,
              public ge::CompilableOp,
              public ge::PortableOp,
              public ge::ArgsUpdater {
 public:
  graphStatus InferShape(gert::InferShapeContext* c) override {
    *c->GetOutputShape(0) = *c->GetInputShape(0);
    return Visit("InferShape", c);
  }
  graphStatus InferDataType(gert::InferDataTypeContext* c) override {
    c->SetOutputDataType(0, c->GetInputDataType(0));
    return Visit("InferDataType", c);
  }
  graphStatus Compile(gert::OpCompileContext* c) override {
    alpha_ = *c->GetAttrs()->GetFloat(0);
    padding_ = *c->GetAttrs()->GetInt("padding");
    return Visit("Compile", c);
  }
  graphStatus Serialize(std::vector<uint8_t>& bytes) override {
    bytes.resize(sizeof(alpha_) + padding_, 7);
    std::memcpy(bytes.data(), &alpha_, sizeof(alpha_));
    return Visit("Serialize");
  }
  graphStatus Deserialize(const std::vector<uint8_t>& bytes) override {
    std::memcpy(&alpha_, bytes.data(), sizeof(alpha_));
    return Visit("Deserialize") != GRAPH_SUCCESS || alpha_ == 0 ? GRAPH_FAILED : GRAPH_SUCCESS;
  }
  graphStatus UpdateHostArgs(gert::UpdateArgsContext* c) override {
    x_ = c->GetInputTensor(0)->GetAddr();
    y_ = c->GetOutputTensor(0)->GetAddr();
    return Visit("UpdateHostArgs", c);
  }
  graphStatus Execute(Context* c) override {
    if (x_ != c->GetInputTensor(0)->GetAddr() || y_ != MakeLikeInput(c)->GetAddr()) return 1;
    return Visit("Execute", c) == GRAPH_SUCCESS ? Scale(c, alpha_) : GRAPH_FAILED;
  }

 private:
  graphStatus Visit(const char* callback, const gert::ExtendedKernelContext* c = nullptr) {
    std::string line = callback;
    if (c != nullptr) {
      fail_in_ = c->GetAttrs()->GetStr("fail_in");
      throw_in_ = c->GetAttrs()->GetStr(2);
      line += std::string(" ") + c->GetNodeName() + " " +
              std::to_string(c->GetInputTensor(0)->GetStorageShape().GetDim(0));
    }
    if (const char* path = std::getenv("PROBE_LOG")) {
      FILE* log = std::fopen(path, "a");
      std::fprintf(log, "%s\n", line.c_str());
      std::fclose(log);
    }
    if (throw_in_ == callback) throw std::runtime_error("as requested");
    return fail_in_ == callback ? GRAPH_FAILED : GRAPH_SUCCESS;
  }

  float alpha_ = 0;
  int64_t padding_ = 0;
  std::string fail_in_;
  std::string throw_in_;
  const void* x_ = nullptr;
  const void* y_ = nullptr;
};
REG_AUTO_MAPPING_OP(Probe);

// x * w, where w is a constant that only Compile reads.
struct Recompiled : ge::EagerExecuteOp, ge::CompilableOp {
  graphStatus Compile(gert::OpCompileContext* c) override {
    if (c->GetInputTensor(0)->GetAddr() || !c->GetInputTensor(1)->GetAddr()) return GRAPH_FAILED;
    factor = *c->GetInputTensor(1)->GetData<float>();
    return GRAPH_SUCCESS;
  }
  graphStatus Execute(Context* c) override { return Scale(c, factor); }
  float factor = 0;
};
REG_AUTO_MAPPING_OP(Recompiled);

// Launches the function "kernel" of its source, with one block for each element.
struct Rtc : ge::EagerExecuteOp, ge::CompilableOp, ge::PortableOp {
  ~Rtc() override {
    if (binary != nullptr) aclrtBinaryUnLoad(binary);
  }
  graphStatus Compile(gert::OpCompileContext* c) override {
    const char* header = "struct Args { const float* x; float* y; };";
    const char* name = "sub/args.h";
    const auto* options = c->GetAttrs()->GetListStr("options");
    aclrtcProg prog = nullptr;
    size_t size = 0;
    aclrtcCreateProg(&prog, c->GetAttrs()->GetStr("source"), "mine.cc", 1, &header, &name);
    const bool is_built = aclrtcCompileProg(prog, options->GetSize(), options->GetData()) == 0;
    if (is_built) {
      aclrtcGetBinDataSize(prog, &size);
      code.resize(size);
      aclrtcGetBinData(prog, reinterpret_cast<char*>(code.data()));
    } else {
      aclrtcGetCompileLogSize(prog, &size);
      std::vector<char> log(size);
      aclrtcGetCompileLog(prog, log.data());
      c->SetErrorMessage(std::string("the log: ") + log.data());
    }
    aclrtcDestroyProg(&prog);
    return is_built ? GRAPH_SUCCESS : GRAPH_FAILED;
  }
  graphStatus Serialize(std::vector<uint8_t>& bytes) override {
    bytes = code;
    return GRAPH_SUCCESS;
  }
  graphStatus Deserialize(const std::vector<uint8_t>& bytes) override {
    if (aclrtBinaryLoadFromData(bytes.data(), bytes.size(), nullptr, &binary)) return GRAPH_FAILED;
    return aclrtBinaryGetFunction(binary, "kernel", &kernel);
  }
  graphStatus Execute(Context* c) override {
    const void* args[] = {c->GetInputTensor(0)->GetAddr(), MakeLikeInput(c)->GetAddr()};
    return aclrtLaunchKernel(kernel, c->GetInputTensor(0)->GetShapeSize(), args, sizeof(args),
                             c->GetStream());
  }
  std::vector<uint8_t> code;
  aclrtBinHandle binary = nullptr;
  aclrtFuncHandle kernel = nullptr;
};
REG_AUTO_MAPPING_OP(Rtc);

// Has no rules. It takes room for every element, and then shrinks the output.
struct Positives : ge::EagerExecuteOp {
  graphStatus Execute(Context* c) override {
    const gert::Tensor* x = c->GetInputTensor(0);
    gert::Tensor* y = MakeLikeInput(c);
    auto* kept = static_cast<float*>(c->MallocWorkSpace(x->GetSize()));
    if (y == nullptr || kept == nullptr || c->MallocWorkSpace(~size_t{0})) return GRAPH_FAILED;
    int64_t count = 0;
    for (int64_t i = 0; i < x->GetShapeSize(); ++i) {
      if (x->GetData<float>()[i] > 0) kept[count++] = x->GetData<float>()[i];
    }
    std::memcpy(y->GetAddr(), kept, count * sizeof(float));
    y->GetShape() = {{count}, {count}};
    return GRAPH_SUCCESS;
  }
};
REG_AUTO_MAPPING_OP(Positives);

struct OldIota : ge::EagerExecuteOp {
  graphStatus Execute(Context* c) override {
    const int64_t size = *c->GetInputTensor(0)->GetData<int64_t>();
    int32_t* y = MakeVector<int32_t>(c, 0, size, ge::DT_INT32);
    for (int64_t i = 0; y && i < size; ++i) y[i] = i * *c->GetAttrs()->GetAttrPointer<int64_t>(0);
    return y ? GRAPH_SUCCESS : GRAPH_FAILED;
  }
};
REG_AUTO_MAPPING_OP(OldIota);

struct NewIota : OldIota {};
REG_AUTO_MAPPING_OP(NewIota);
IMPL_OP(NewIota)
    .InferShape([](gert::InferShapeContext* c) {
      c->GetOutputShape(0)->AppendDim(*c->GetInputTensor(0)->GetData<int64_t>());
      return GRAPH_SUCCESS;
    })
    .InferDataType([](gert::InferDataTypeContext* c) {
      return c->SetOutputDataType(0, ge::DT_INT32);
    })
    .InputsDataDependency({0});

// The vector twice, and three zeros. Its rule turns a free dim into the size 1.
struct Twice : ge::EagerExecuteOp {
  graphStatus Execute(Context* c) override {
    const gert::Tensor* x = c->GetInputTensor(0);
    const int64_t size = x->GetShapeSize();
    float* y = MakeVector<float>(c, 0, 2 * size + 3, ge::DT_FLOAT);
    for (int64_t i = 0; y && i < 2 * size + 3; ++i)
      y[i] = i < 2 * size ? x->GetData<float>()[i % size] : 0;
    return y ? GRAPH_SUCCESS : GRAPH_FAILED;
  }
};
REG_AUTO_MAPPING_OP(Twice);
IMPL_OP_INFERSHAPE(Twice).InferShape([](gert::InferShapeContext* c) {
  *c->GetOutputShape(0) = {2 * c->GetInputShape(0)->GetDim(0) + 3};
  return GRAPH_SUCCESS;
});

// Output k is 100 * first + 10 * second + rest[k].
struct Ports : ge::EagerExecuteOp {
  graphStatus Execute(Context* c) override {
    const auto value = [](const gert::Tensor* t) { return t ? *t->GetData<float>() : 0; };
    const float base =
        100 * value(c->GetOptionalInputTensor(0)) + 10 * value(c->GetRequiredInputTensor(1));
    for (size_t k = 0; k < c->GetComputeNodeOutputNum(); ++k) {
      *MakeVector<float>(c, k, 1, ge::DT_FLOAT) = base + value(c->GetDynamicInputTensor(2, k));
    }
    return c->GetInputTensor(c->GetComputeNodeInputNum()) ? GRAPH_FAILED : GRAPH_SUCCESS;
  }
};
REG_AUTO_MAPPING_OP(Ports);

struct Increment : ge::EagerExecuteOp {
  graphStatus Execute(Context* c) override {
    gert::Tensor* y = c->MakeOutputRefInput(0, 0);
    for (int64_t i = 0; i < y->GetShapeSize(); ++i) y->GetData<float>()[i] += 1;
    return y->GetAddr() == c->GetInputTensor(0)->GetAddr() ? GRAPH_SUCCESS : GRAPH_FAILED;
  }
};
REG_AUTO_MAPPING_OP(Increment);

// The bytes of the attribute "attribute", which the prototype does not declare.
struct Echo : ge::EagerExecuteOp {
  graphStatus Execute(Context* c) override {
    const gert::RuntimeAttrs& attrs = *c->GetAttrs();
    const gert::ContinuousVector& row = *attrs.GetListListInt(1)->Get(1);
    if (attrs.GetAttrNum() != 2 || !*attrs.GetBool(0) || attrs.GetFloat("flag") ||
        row.GetSize() != 2 || static_cast<const int64_t*>(row.GetData())[1] != 3) {
      return GRAPH_FAILED;
    }
    const std::string text = attrs.GetStr("attribute") ? attrs.GetStr("attribute") : "";
    text.copy(MakeVector<char>(c, 0, text.size(), ge::DT_UINT8), text.size());
    return GRAPH_SUCCESS;
  }
};
REG_AUTO_MAPPING_OP(Echo);

struct Faulty : ge::EagerExecuteOp {
  graphStatus Execute(Context* c) override {
    const std::string fault = c->GetAttrs()->GetStr(0);
    if (fault == "shape") return MakeVector<float>(c, 0, 99, ge::DT_FLOAT) ? 0 : GRAPH_FAILED;
    if (fault == "grown") MakeLikeInput(c)->MutableOriginShape().AppendDim(2);
    if (fault == "job") c->ParallelFor(8, 1 << 24, [](int64_t, int64_t) { throw 1; });
    return GRAPH_SUCCESS;
  }
};
REG_AUTO_MAPPING_OP(Faulty);

}  // namespace
