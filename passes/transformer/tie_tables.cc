// A language model often looks its tokens up in the matrix that also makes its logits. Once that
// matrix is packed, the look-up reads it too, and the table goes. Contents decide, not names.
#include <cstring>
#include <map>
#include <optional>
#include <vector>

#include "opp/elementwise/convert.h"
#include "opp/matmul/linear.h"
#include "opp/matmul/packed_columns.h"
#include "passes/pass.h"
#include "passes/survey.h"
#include "register/nodes/builder.h"

namespace openatc {
namespace {

// A smaller table is not worth its slower look-up.
constexpr size_t kMinTableBytes = 4096;

bool Holds(const Tensor& panels, const PackedColumns& matrix, const Tensor& table) {
  const DType read = matrix.ResultType(panels.dtype());
  if (!matrix.Fits(panels.dtype(), Type::Of(panels).shape) || !kRealTypes.Has(table.dtype()) ||
      kFloatTypes.Has(read) != kFloatTypes.Has(table.dtype())) {
    return false;
  }
  const size_t row_bytes = matrix.depth * SizeOf(table.dtype());
  std::vector<std::byte> column(matrix.depth * SizeOf(read));
  std::vector<std::byte> row(row_bytes);
  for (int64_t i = 0; i < matrix.columns; ++i) {
    matrix.Read(panels, i, column.data());
    ConvertElements(read, column.data(), table.dtype(), row.data(), matrix.depth);
    if (std::memcmp(row.data(), table.raw() + (i * row_bytes), row_bytes) != 0) return false;
  }
  return true;
}

struct Source {
  Value* panels;
  PackedColumns matrix;
};

std::optional<Source> FindIn(const Node& product, const Tensor& table) {
  for (Value* input : product.inputs()) {
    if (input == nullptr || input->constant() == nullptr) continue;
    PackedColumns matrix{.columns = table.dim(0), .depth = table.dim(1)};
    if (input->dtype() == DType::kI32) matrix.bits = product.attrs.Int("bits");
    for (const bool is_signed : {false, true}) {
      matrix.is_signed = is_signed;
      if (Holds(*input->constant(), matrix, table)) return Source{input, matrix};
    }
  }
  return std::nullopt;
}

Result<bool> TieTables(Graph& graph, const GraphSurvey& /*survey*/,
                       const PassOptions& /*options*/) {
  std::multimap<int64_t, const Node*> products;
  std::vector<Node*> look_ups;
  for (Node& node : graph.nodes()) {
    if (node.Is("BlockLinear") || node.Is("HalfLinear") ||
        (node.Is("Linear") && node.attrs.String("layout") == kPanelsLayout)) {
      products.emplace(node.attrs.Int("columns"), &node);
    } else if (node.Is("Gather") && node.attrs.Int("axis") % 2 == 0) {
      const Tensor* table = node.input(0)->constant();
      if (table != nullptr && table->rank() == 2 && table->bytes() >= kMinTableBytes) {
        look_ups.push_back(&node);
      }
    }
  }
  Builder b(graph);
  bool changed = false;
  std::map<const Value*, std::optional<Source>> sources;
  for (Node* gather : look_ups) {
    const Tensor& table = *gather->input(0)->constant();
    const auto [entry, is_new] = sources.try_emplace(gather->input(0));
    std::optional<Source>& source = entry->second;
    auto [product, end] = products.equal_range(table.dim(0));
    for (; is_new && !source && product != end; ++product) source = FindIn(*product->second, table);
    if (!source) continue;
    b.SetPlace(gather->name, gather->origin, gather);
    Value* rows =
        b.Op("GatherColumns", {source->panels, gather->input(1)}, source->matrix.ToAttributes());
    rows = b.Cast(rows, table.dtype());
    RETURN_IF_ERROR(b.status());
    graph.ReplaceAllUses(gather->output(), rows);
    changed = true;
  }
  return changed;
}

const PassRegistration kPass("tie-tables", TieTables);

}  // namespace
}  // namespace openatc
