#include "tools/omtool/view/picture.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "tools/omtool/view/layout.h"
#include "tools/omtool/view/outline.h"

namespace openatc::omtool {
namespace {

using Json = nlohmann::json;

// As page.js fills them.
constexpr Drawing::Box kNodeBox = {230, 62};
constexpr Drawing::Box kSmallBox = {170, 38};
constexpr double kStubHeight = 17;
constexpr size_t kMaxStubRows = 6;  // above a box's text, and again below

std::vector<Vertex> VerticesOf(const Json& boxes) {
  std::vector<Vertex> vertices;
  for (const Json& box : boxes) {
    Vertex& vertex = vertices.emplace_back();
    if (box["kind"] == "input") vertex.kind = Vertex::Kind::kInput;
    if (box["kind"] == "output") vertex.kind = Vertex::Kind::kOutput;
    vertex.op = box.value("op", "");
    for (const Json& input : box["inputs"]) {
      vertex.makers.emplace_back();
      if (input.contains("box")) vertex.makers.back() = input["box"].get<size_t>();
    }
  }
  return vertices;
}

// A stub has a name, the box that a click goes to and, below a maker, the number of its readers.
void AddStubs(const Outline& outline, Json& boxes) {
  std::map<std::pair<size_t, size_t>, size_t> listed;  // by maker and output, the place in "below"
  for (size_t reader = 0; reader < boxes.size(); ++reader) {
    std::set<std::pair<size_t, size_t>> seen;
    const Json inputs = boxes[reader]["inputs"];
    for (const Json& input : inputs) {
      if (!input.contains("box")) continue;
      const std::pair<size_t, size_t> value = {input["box"], input["output"]};
      if (!outline.stubs.contains({value.first, reader}) || !seen.insert(value).second) continue;
      std::string name = input["name"];
      if (name.empty())
        name = fmt::format("{}:{}", boxes[value.first].value("op", "input"), value.second);
      boxes[reader]["above"].push_back({{"name", name}, {"box", value.first}});
      Json& below = boxes[value.first]["below"];
      if (boxes[reader]["kind"] == "output") {
        below.push_back({{"name", boxes[reader]["name"]}, {"box", reader}});
      } else if (const auto [entry, is_new] = listed.try_emplace(value, below.size()); is_new) {
        below.push_back({{"name", name}, {"box", reader}, {"readers", 1}});
      } else {
        below[entry->second]["readers"] = below[entry->second]["readers"].get<size_t>() + 1;
      }
    }
  }
}

Json FrameOf(const Drawing::Box& box) {
  return {std::lround(box.x - (box.width / 2)), std::lround(box.y - (box.height / 2)),
          std::lround(box.width), std::lround(box.height)};
}

// One graph, from its outline to its positions.
class Picture {
 public:
  Picture(Json& graph, Outline outline) : graph_(&graph), outline_(std::move(outline)) {}

  // A box has room for the largest of the instances that share it.
  Drawing Sketch() {
    Json& boxes = (*graph_)["boxes"];
    AddStubs(outline_, boxes);
    Drawing drawing;
    drawing.groups.resize(outline_.instances.size());
    for (size_t i = 0; i < boxes.size(); ++i) {
      const Outline::Place& place = outline_.places[i];
      if (!place.box) continue;
      const auto [entry, is_new] = rooms_.try_emplace(*place.box, Room{rooms_.size()});
      Room& room = entry->second;
      if (is_new && place.block) drawing.groups[*place.block].push_back(room.index);
      const auto rows = [&](const char* side) {
        return boxes[i].contains(side) ? std::min(boxes[i][side].size(), kMaxStubRows) : 0;
      };
      room.is_large |= boxes[i]["kind"] == "node";
      room.above = std::max(room.above, rows("above"));
      room.below = std::max(room.below, rows("below"));
    }
    drawing.boxes.resize(rooms_.size());
    for (const auto& [box, room] : rooms_) {
      Drawing::Box& drawn = drawing.boxes[room.index] = room.is_large ? kNodeBox : kSmallBox;
      drawn.section = outline_.places[box].section;
      drawn.height += kStubHeight * static_cast<double>(room.above + room.below);
    }
    for (const auto& [from, to] : outline_.edges)
      drawing.edges.push_back({rooms_[from].index, rooms_[to].index});
    for (const auto& [from, to] : outline_.ties)
      drawing.ties.emplace_back(rooms_[from].index, rooms_[to].index);
    return drawing;
  }

  void Finish(const Drawing& drawing) {
    Json& graph = *graph_;
    graph["width"] = std::lround(drawing.width);
    graph["height"] = std::lround(drawing.height);
    graph["blocks"] = graph["edges"] = Json::array();
    for (const size_t count : outline_.instances) graph["blocks"].push_back({{"count", count}});
    for (size_t i = 0; i < outline_.places.size(); ++i) {
      const Outline::Place& place = outline_.places[i];
      if (!place.box) continue;
      const Room& room = rooms_[*place.box];
      Json& box = graph["boxes"][i];
      box["frame"] = FrameOf(drawing.boxes[room.index]);
      if (room.above + room.below > 0) box["stub_rows"] = {room.above, room.below};
      if (!place.block) continue;
      box.update({{"block", *place.block}, {"instance", place.instance}, {"twin", *place.box}});
    }
    auto edge = drawing.edges.begin();
    for (const auto& [from, to] : outline_.edges) {
      std::string path;
      for (size_t i = 0; i < edge->points.size(); ++i) {
        path += fmt::format("{}{:.0f},{:.0f}", "MC "[std::min<size_t>(i, 2)],
                            edge -> points[i].first, edge->points[i].second);
      }
      graph["edges"].push_back({{"from", from}, {"to", to}, {"path", path}});
      ++edge;
    }
  }

 private:
  struct Room {
    size_t index = 0;  // in the drawing
    bool is_large = false;
    size_t above = 0;  // rows of stubs
    size_t below = 0;
  };

  Json* graph_;
  Outline outline_;
  std::map<size_t, Room> rooms_;  // by the vertex that owns the box
};

}  // namespace

Status AddPictures(Json& graphs) {
  std::vector<Picture> pictures;
  std::vector<Drawing> drawings;
  for (Json& graph : graphs) {
    ASSIGN_OR_RETURN(Outline outline, MakeOutline(VerticesOf(graph["boxes"])));
    drawings.push_back(pictures.emplace_back(graph, std::move(outline)).Sketch());
  }
  RETURN_IF_ERROR(LayOut(drawings));
  for (size_t i = 0; i < pictures.size(); ++i) pictures[i].Finish(drawings[i]);
  return OkStatus();
}

}  // namespace openatc::omtool
