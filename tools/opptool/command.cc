#include "tools/opptool/command.h"

#include <llvm/ADT/STLExtras.h>

#include "plugin/packages.h"

namespace openatc::opptool {

Result<Environment> LoadOperators(const Arguments& arguments, const std::string& python_file) {
  const std::vector<std::string> paths = arguments.All(kPackageFlag.name);
  for (const std::string& path : llvm::reverse(paths)) RETURN_IF_ERROR(LoadPackageAt(path));
  SurveyPackages();

  std::vector<std::pair<std::string, std::string>> flags;
  for (const char* flag :
       {"model", "weight", "config", "input_shape", "op_register_files", "python"}) {
    if (arguments.Has(flag)) flags.emplace_back(flag, arguments.Get(flag));
  }
  Environment environment;
  const CompileOptions& options = environment.options;
  RETURN_IF_ERROR(SetFlags(environment.options, flags));
  std::vector<std::string> files = options.op_register_files;
  if (!python_file.empty()) files.push_back(python_file);
  ASSIGN_OR_RETURN(environment.python,
                   PythonFiles::Load({files, options.python, options.working_dir}));
  environment.options.resolver = environment.python->resolver();
  return environment;
}

}  // namespace openatc::opptool
