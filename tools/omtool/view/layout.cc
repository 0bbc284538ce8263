#include "tools/omtool/view/layout.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <thread>

#include "base/cancellation.h"
#include "base/process.h"

namespace openatc::omtool {
namespace {

constexpr double kPixelsPerInch = 72;
// Beyond this, dot's search for the best positions and curves takes minutes.
constexpr size_t kMaxEdgesForCare = 800;
constexpr int kGroupMargin = 44;  // page.js draws the frame and its title in it
constexpr double kSectionGap = 30;

// A graph for each section.
std::vector<std::string> DotSources(const Drawing& drawing) {
  std::vector<std::string> bodies(1);
  for (size_t i = 0; i < drawing.boxes.size(); ++i) {
    const Drawing::Box& box = drawing.boxes[i];
    bodies.resize(std::max(bodies.size(), box.section + 1));
    bodies[box.section] += fmt::format("{} [width={:.3f} height={:.3f}]\n", i,
                                       box.width / kPixelsPerInch, box.height / kPixelsPerInch);
  }
  std::vector<size_t> edge_counts(bodies.size());
  for (const Drawing::Edge& edge : drawing.edges) {
    bodies[drawing.boxes[edge.from].section] += fmt::format("{} -> {}\n", edge.from, edge.to);
    ++edge_counts[drawing.boxes[edge.from].section];
  }
  for (const auto& [from, to] : drawing.ties)
    bodies[drawing.boxes[from].section] +=
        fmt::format("{} -> {} [style=invis weight=0]\n", from, to);
  for (const std::vector<size_t>& group : drawing.groups) {
    bodies[drawing.boxes[group[0]].section] += fmt::format(
        "subgraph cluster{} {{ margin={} {} }}\n", group[0], kGroupMargin, fmt::join(group, " "));
  }
  for (size_t i = 0; i < bodies.size(); ++i) {
    bodies[i] = fmt::format(
        "digraph {{ ranksep=0.3 nodesep=0.3 {}\nnode [shape=box fixedsize=true label=\"\"]\n"
        "edge [arrowhead=none]\n{}}}\n",
        edge_counts[i] > kMaxEdgesForCare ? "nslimit=1 mclimit=0.2 splines=line" : "", bodies[i]);
  }
  return bodies;
}

Status AwaitDot(pid_t child) {
  int outcome = 0;
  while (waitpid(child, &outcome, WNOHANG) == 0) {
    if (const Status status = CheckCancellation(); !status.ok()) {
      kill(child, SIGKILL);
      AwaitSuccess(child);
      return status;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (outcome == 0) return OkStatus();
  return Error(Code::kIo, "dot failed").Fix("see its message above, and check dot -V");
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
  RETURN_IF_ERROR(AwaitDot(child));
  std::rewind(output.get());
  std::string text;
  for (int c = 0; (c = std::fgetc(output.get())) != EOF;) text += static_cast<char>(c);
  return text;
}

// Reads the sections in Graphviz's plain format, which counts inches from each one's bottom left.
// Leaves x = 0 in their middle.
bool ReadPlain(std::istream& lines, size_t sections, Drawing& drawing) {
  std::map<std::pair<size_t, size_t>, Drawing::Edge*> edges;
  for (Drawing::Edge& edge : drawing.edges) edges[{edge.from, edge.to}] = &edge;
  double middle = 0;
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
    if (kind == "stop" && --sections == 0) return true;
    if (kind == "stop") continue;
    words >> first;
    if (kind == "graph") {
      middle = pixels() / 2;
      drawing.width = std::max(drawing.width, 2 * middle);
      drawing.height += pixels() + (drawing.height > 0 ? kSectionGap : 0);
    } else if (kind == "node" && first < drawing.boxes.size()) {
      drawing.boxes[first].x = pixels() - middle;
      drawing.boxes[first].y = drawing.height - pixels();
    } else if (size_t to = 0, count = 0;
               kind == "edge" && words >> to >> count && edges.contains({first, to})) {
      for (; count > 0 && words; --count) {
        const double x = pixels() - middle;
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
  std::vector<size_t> section_counts;
  for (const Drawing& drawing : drawings) {
    const std::vector<std::string> sections = DotSources(drawing);
    for (const std::string& section : sections) source += section;
    section_counts.push_back(sections.size());
  }
  ASSIGN_OR_RETURN(const std::string text, RunDot(source));
  std::istringstream lines(text);
  for (size_t i = 0; i < drawings.size(); ++i) {
    Drawing& drawing = drawings[i];
    if (!ReadPlain(lines, section_counts[i], drawing)) {
      return Error(Code::kIo, "dot gave no layout").Fix("check that the dot on PATH is Graphviz's");
    }
    for (Drawing::Box& box : drawing.boxes) box.x += drawing.width / 2;
    for (Drawing::Edge& edge : drawing.edges) {
      for (auto& [x, y] : edge.points) x += drawing.width / 2;
    }
  }
  return OkStatus();
}

}  // namespace openatc::omtool
