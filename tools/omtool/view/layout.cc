#include "tools/omtool/view/layout.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <sstream>
#include <string>

#include "base/process.h"

namespace openatc::omtool {
namespace {

constexpr double kPixelsPerInch = 72;
// Beyond this, dot's search for the best positions and curves takes minutes.
constexpr size_t kMaxEdgesForCare = 1500;

std::string DotSource(const Drawing& drawing) {
  std::string text = fmt::format(
      "digraph {{ ranksep=0.3 nodesep=0.3 {}\nnode [shape=box fixedsize=true label=\"\"]\n"
      "edge [arrowhead=none]\n",
      drawing.edges.size() > kMaxEdgesForCare ? "nslimit=1 mclimit=0.2 splines=line" : "");
  for (size_t i = 0; i < drawing.boxes.size(); ++i) {
    text +=
        fmt::format("{} [width={:.3f} height={:.3f}]\n", i, drawing.boxes[i].width / kPixelsPerInch,
                    drawing.boxes[i].height / kPixelsPerInch);
  }
  for (const Drawing::Edge& edge : drawing.edges)
    text += fmt::format("{} -> {}\n", edge.from, edge.to);
  return text + "}\n";
}

Result<std::string> RunDot(const std::string& source) {
  using File = std::unique_ptr<FILE, int (*)(FILE*)>;
  const File input(std::tmpfile(), std::fclose);
  const File output(std::tmpfile(), std::fclose);
  if (!input || !output || std::fputs(source.c_str(), input.get()) < 0 ||
      std::fflush(input.get()) != 0 || lseek(fileno(input.get()), 0, SEEK_SET) != 0) {
    return Error(Code::kIo, "cannot write a temporary file: {}", std::strerror(errno))
        .Fix("make room in /tmp");
  }
  Redirections redirections;
  redirections.Copy(fileno(input.get()), STDIN_FILENO).Copy(fileno(output.get()), STDOUT_FILENO);
  pid_t child = 0;
  const int error = Spawn({"dot", "-Tplain"}, redirections, child);
  if (error != 0) {
    return Error(Code::kNotFound, "cannot run dot, which lays out the graph: {}",
                 std::strerror(error))
        .Fix("install Graphviz (apt install graphviz), so that dot is on PATH");
  }
  if (!AwaitSuccess(child))
    return Error(Code::kIo, "dot failed").Fix("see its message above, and check dot -V");
  std::rewind(output.get());
  std::string text;
  for (int c = 0; (c = std::fgetc(output.get())) != EOF;) text += static_cast<char>(c);
  return text;
}

// Reads one graph in Graphviz's plain format, which counts inches from the bottom left.
bool ReadPlain(std::istream& lines, Drawing& drawing) {
  std::map<std::pair<size_t, size_t>, Drawing::Edge*> edges;
  for (Drawing::Edge& edge : drawing.edges) edges[{edge.from, edge.to}] = &edge;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    const auto pixels = [&] {
      double inches = 0;
      words >> inches;
      return inches * kPixelsPerInch;
    };
    std::string kind;
    size_t first = 0;
    words >> kind;
    if (kind == "stop") return true;
    words >> first;
    if (kind == "graph") {
      drawing.width = pixels();
      drawing.height = pixels();
    } else if (kind == "node" && first < drawing.boxes.size()) {
      drawing.boxes[first].x = pixels();
      drawing.boxes[first].y = drawing.height - pixels();
    } else if (size_t to = 0, count = 0;
               kind == "edge" && words >> to >> count && edges.contains({first, to})) {
      for (; count > 0 && words; --count) {
        const double x = pixels();
        edges[{first, to}]->points.emplace_back(x, drawing.height - pixels());
      }
    }
    if (!words) return false;
  }
  return false;
}

}  // namespace

Status LayOut(std::vector<Drawing>& drawings) {
  std::string source;
  for (const Drawing& drawing : drawings) source += DotSource(drawing);
  ASSIGN_OR_RETURN(const std::string text, RunDot(source));
  std::istringstream lines(text);
  for (Drawing& drawing : drawings) {
    if (ReadPlain(lines, drawing)) continue;
    return Error(Code::kIo, "dot gave no layout").Fix("check that the dot on PATH is Graphviz's");
  }
  return OkStatus();
}

}  // namespace openatc::omtool
