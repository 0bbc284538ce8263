#include "tests/support/compiled_model.h"

#include "atc/compile.h"
#include "graph/text/text.h"
#include "om/model_file.h"
#include "register/definition/infer.h"

namespace openatc {

Result<std::string> CompiledModel(std::string_view text) {
  Program program;
  ASSIGN_OR_RETURN(program.graph, ParseGraph(text));
  RETURN_IF_ERROR(InferGraph(*program.graph));
  RETURN_IF_ERROR(RunPipeline(program, CompileOptions()));
  return SerializeProgram(program);
}

}  // namespace openatc
