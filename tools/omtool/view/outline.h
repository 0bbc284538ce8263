// Chooses what is drawn of a graph. Of a block that repeats, one instance is shown at a time. An
// edge that would cross the picture is left out, and the boxes at its ends name it in a stub.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"

namespace openatc::omtool {

// An input of a graph, a node or an output. Each comes after those that it reads.
struct Vertex {
  enum class Kind : uint8_t { kInput, kNode, kOutput };

  Kind kind = Kind::kNode;
  std::string op;
  std::vector<std::optional<size_t>> makers;  // for each input; none for a constant
};

struct Outline {
  using Edge = std::pair<size_t, size_t>;  // a maker and a reader

  struct Place {
    // The vertex whose box this one shares: itself, or its twin in the first instance of a block.
    // None for an input or output that only stubs show.
    std::optional<size_t> box;
    std::optional<size_t> block;
    size_t instance = 0;
    size_t section = 0;  // a long picture is several, one above the other, with only stubs between
  };

  std::vector<Place> places;      // for each vertex
  std::vector<size_t> instances;  // for each block
  std::set<Edge> edges;           // between boxes
  std::set<Edge> ties;            // between boxes: not drawn, but the reader goes below
  std::set<Edge> stubs;           // between vertices
};

Result<Outline> MakeOutline(const std::vector<Vertex>& vertices);

}  // namespace openatc::omtool
