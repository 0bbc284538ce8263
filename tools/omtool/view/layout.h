// Places the boxes of graphs, with Graphviz.
#pragma once

#include <utility>
#include <vector>

#include "base/status.h"

namespace openatc::omtool {

// In pixels, with y downwards.
struct Drawing {
  struct Box {
    double width = 0;
    double height = 0;
    double x = 0;  // of its centre
    double y = 0;
    size_t section = 0;  // each is laid out alone, below the one before; no edge leaves it
  };
  struct Edge {
    size_t from = 0;
    size_t to = 0;
    std::vector<std::pair<double, double>> points;  // a start, then three for each Bezier curve
  };

  std::vector<Box> boxes;
  std::vector<Edge> edges;
  std::vector<std::pair<size_t, size_t>> ties;  // edges that only keep one box above another
  std::vector<std::vector<size_t>> groups;      // boxes that stay together, with room for a frame
  double width = 0;
  double height = 0;
};

// Sets the positions, points and sizes. `dot` gets only numbers, and no text of the model. A
// cancellation ends it.
Status LayOut(std::vector<Drawing>& drawings);

}  // namespace openatc::omtool
