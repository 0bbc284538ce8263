// Horizon's Custom layer, which names a Python class or a C++ layer.
#include "parser/caffe/layer.h"
#include "parser/caffe/literals.h"
#include "parser/horizon/layer.h"

namespace openatc::caffe {
namespace {

Status Custom(Layer& c) {
  const Message param = c.Param("custom_param", "kind shape params");
  CustomLayer custom{.kind = param.String("kind"), .num_outputs = c.num_outputs()};
  for (const Message& shape : param.Children("shape")) {
    custom.shapes.emplace_back(DimsRef(shape.Knowing("dim").Ints("dim")));
  }
  if (custom.shapes.size() > c.num_outputs()) {
    return param.Fail("shape",
                      Invalid("it has {} shapes for {} tops", custom.shapes.size(), c.num_outputs())
                          .Fix("give one shape for each top"));
  }
  const Result<Attributes> params = ParseLiterals(param.String("params", ""));
  if (!params.ok()) return param.Fail("params", params.status().At("params"));
  RETURN_IF_ERROR(c.findings().failure);
  custom.params = *params;
  c.AppendBlobsToInputs();
  custom.inputs = c.inputs;
  ASSIGN_OR_RETURN(const std::vector<Value*> tops, AddCustomLayer(c, custom));
  return c.Return(tops);
}

const LayerImporters kRows({{"Custom", Row<Custom, kAny, kAny>}});

}  // namespace
}  // namespace openatc::caffe
