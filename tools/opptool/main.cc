// opptool: the tool for operators and their packages.
#include <vector>

#include "tools/opptool/command.h"

namespace openatc::opptool {
namespace {

constexpr Command (*kCommands[])() = {
    NewCommand, ListCommand, DocCommand, TestCommand, CompareCommand,
};

}  // namespace
}  // namespace openatc::opptool

int main(int argc, char** argv) {
  std::vector<openatc::cli::Command> commands;
  for (const auto describe : openatc::opptool::kCommands) commands.push_back(describe());
  return openatc::cli::Main("opptool", commands, {argv + 1, argv + argc});
}
