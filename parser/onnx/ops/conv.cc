// Convolutions, whose meaning no opset has changed.
#include "parser/onnx/importer.h"

namespace openatc {
namespace {

const OnnxImporters kRows({
    {"Conv", /*since=*/1, Direct},
    {"ConvTranspose", /*since=*/1, Direct},
});

}  // namespace
}  // namespace openatc
