// MatMul, Gemm, and Einsum as transposes, sums and matrix products.
#include <algorithm>
#include <string>
#include <vector>

#include "parser/onnx/importer.h"

namespace openatc {
namespace {

// One for each axis: its letter, or for an axis under "..." its position from the end, which is
// negative.
using Labels = Dims;

bool Has(const Labels& labels, int64_t label) {
  return std::find(labels.begin(), labels.end(), label) != labels.end();
}

template <typename Predicate>
Labels Those(const Labels& labels, Predicate predicate) {
  Labels chosen;
  std::copy_if(labels.begin(), labels.end(), std::back_inserter(chosen), predicate);
  return chosen;
}

Labels operator+(Labels a, const Labels& b) {
  a.append(b);
  return a;
}

constexpr std::string_view kEllipsis = "...";

Result<Labels> ParseTerm(std::string_view term, int64_t ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = term.find(kEllipsis);
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int64_t label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += kEllipsis.size() - 1;
    } else if ((term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z')) {
      labels.push_back(term[i]);
    } else {
      return Invalid("the term \"{}\" holds more than letters and one \"...\"", term);
    }
  }
  return labels;
}

struct Term {
  int64_t Axis(int64_t label) const {
    return std::find(labels.begin(), labels.end(), label) - labels.begin();
  }
  Dim SizeOf(int64_t label) const { return value->shape()[Axis(label)]; }

  Value* value;
  Labels labels;
};

Result<Term> ParseOperand(std::string_view text, Value* value) {
  const Shape& shape = value->shape();
  int64_t hidden = 0;
  if (text.find(kEllipsis) != std::string_view::npos) {
    if (!shape.has_rank()) {
      return Unsupported("the term \"{}\" needs the rank of its input", text)
          .Fix("give the model's inputs a shape with --input_shape");
    }
    hidden = std::max<int64_t>(0, shape.rank() - std::ssize(text) + std::ssize(kEllipsis));
  }
  ASSIGN_OR_RETURN(Labels labels, ParseTerm(text, hidden));
  if (shape.has_rank() && shape.rank() != std::ssize(labels)) {
    return Invalid("the term \"{}\" does not fit an input of {}", text, shape);
  }
  return Term{value, std::move(labels)};
}

// Without "->", the result has the axes under "..." and the letters that come once, sorted.
Result<Labels> ResultLabels(std::optional<std::string_view> text, Labels all) {
  std::sort(all.begin(), all.end());
  const int64_t hidden = all.empty() ? 0 : std::max<int64_t>(0, -all.front());
  if (!text) {
    return *ParseTerm(kEllipsis, hidden) + Those(all, [&](int64_t label) {
      return label > 0 && std::count(all.begin(), all.end(), label) == 1;
    });
  }
  ASSIGN_OR_RETURN(Labels labels, ParseTerm(*text, hidden));
  for (const int64_t label : labels) {
    if (!Has(all, label) || std::count(labels.begin(), labels.end(), label) > 1) {
      return Invalid("the result \"{}\" has a letter twice, or one that no input has", *text);
    }
  }
  return labels;
}

class Contraction {
 public:
  explicit Contraction(Builder& builder) : b_(builder) {}

  // Takes diagonals, and sums over all axes but `needed`.
  Term Simplify(Term term, const Labels& needed) {
    for (int64_t axis = 0; axis < std::ssize(term.labels); ++axis) {
      if (const int64_t first = term.Axis(term.labels[axis]); first != axis) {
        return Simplify(Diagonal(term, first, axis), needed);
      }
    }
    return SumOver(term, Those(term.labels, [&](int64_t label) { return !Has(needed, label); }));
  }

  // Sums over the shared axes that are not `needed`.
  Term Multiply(Term x, Term y, const Labels& needed) {
    const auto is_summed = [&](int64_t label) {
      return Has(y.labels, label) && !Has(needed, label);
    };
    const Labels inner = Those(x.labels, is_summed);
    for (const int64_t label : inner) {
      x = Stretch(x, label, y);
      y = Stretch(y, label, x);
      ExpectEqual(x.SizeOf(label), y.SizeOf(label));
    }
    const Labels batch =
        Those(x.labels, [&](int64_t label) { return Has(y.labels, label) && Has(needed, label); });
    const Labels rows = Those(x.labels, [&](int64_t label) { return !Has(y.labels, label); });
    const Labels columns = Those(y.labels, [&](int64_t label) { return !Has(x.labels, label); });

    Value* product = Product(AsMatrices(x, batch, rows, inner),
                             AsMatrices(y, batch, inner, columns), inner.empty());
    if (rows.size() != 1 || columns.size() != 1) {
      std::vector<Value*> sizes = {b_.Op("Shape", {product}, {{"end", -2}})};
      for (const int64_t label : rows) sizes.push_back(Size(x.value, x.Axis(label)));
      for (const int64_t label : columns) sizes.push_back(Size(y.value, y.Axis(label)));
      product = Reshape(product, sizes);
    }
    return {product, batch + rows + columns};
  }

  Value* InOrder(const Term& term, const Labels& order) {
    Dims perm;
    for (const int64_t label : order) perm.push_back(term.Axis(label));
    return Permute(term.value, perm);
  }

 private:
  void ExpectEqual(Dim a, Dim b) {
    if (ProvablyDiffer(a, b)) b_.Fail(Invalid("one letter stands for the sizes {} and {}", a, b));
  }

  Value* Permute(Value* value, const Dims& perm) {
    if (std::is_sorted(perm.begin(), perm.end())) return value;
    return b_.Op("Transpose", {value}, {{"perm", perm}});
  }

  Value* Size(Value* value, int64_t axis) {
    return b_.Op("Shape", {value}, {{"start", axis}, {"end", axis + 1}});
  }

  Value* Reshape(Value* value, ArrayRef<Value*> sizes) {
    return b_.Op("Reshape", {value, b_.Op("Concat", sizes, {{"axis", 0}})}, {{"allowzero", 1}});
  }

  Value* Product(Value* x, Value* y, bool is_outer) {
    return b_.Op(is_outer ? "Mul" : "MatMul", {x, y});
  }

  // A size of 1 broadcasts to the other term's, and a free size may turn out to be 1.
  Term Stretch(const Term& term, int64_t label, const Term& other) {
    const Dim size = term.SizeOf(label);
    if (size == other.SizeOf(label) || other.SizeOf(label) == 1 || ProvablyDiffer(size, 1)) {
      return term;
    }
    Value* ones = b_.Ints(Dims(term.labels.size() - term.Axis(label) - 1, 1));
    Value* target = b_.Op("Concat", {Size(other.value, other.Axis(label)), ones}, {{"axis", 0}});
    return {b_.Op("Expand", {term.value, target}), term.labels};
  }

  Term SumOver(const Term& term, const Labels& labels) {
    if (labels.empty()) return term;
    Dims axes;
    for (const int64_t label : labels) axes.push_back(term.Axis(label));
    return {b_.Op("ReduceSum", {term.value, b_.Ints(axes)}, {{"keepdims", 0}}),
            Those(term.labels, [&](int64_t label) { return !Has(labels, label); })};
  }

  // With both axes last and flattened, the diagonal is every element n + 1 apart.
  Term Diagonal(const Term& term, int64_t first, int64_t second) {
    ExpectEqual(term.value->shape()[first], term.value->shape()[second]);
    Dims perm;
    Labels labels;
    std::vector<Value*> sizes;
    for (int64_t axis = 0; axis < std::ssize(term.labels); ++axis) {
      if (axis == first || axis == second) continue;
      perm.push_back(axis);
      labels.push_back(term.labels[axis]);
      sizes.push_back(Size(term.value, axis));
    }
    Value* n = Size(term.value, first);
    sizes.push_back(b_.Op("Mul", {n, n}));
    Value* flat = Reshape(Permute(term.value, perm + Dims{first, second}), sizes);
    Value* positions = b_.Op("Range", {b_.Int(0), b_.Op("Squeeze", {n}), b_.Int(1)});
    positions = b_.Op("Mul", {positions, b_.Op("Add", {n, b_.Int(1)})});
    return {b_.Op("Gather", {flat, positions}, {{"axis", -1}}),
            labels + Labels{term.labels[first]}};
  }

  // The axes of `batch`, then all `rows` as one axis, and all `columns` as another.
  Value* AsMatrices(const Term& term, const Labels& batch, const Labels& rows,
                    const Labels& columns) {
    Value* ordered = InOrder(term, batch + rows + columns);
    if (rows.size() == 1 && columns.size() == 1) return ordered;
    std::vector<Value*> sizes;
    for (const int64_t label : batch) sizes.push_back(Size(term.value, term.Axis(label)));
    for (const Labels* merged : {&rows, &columns}) {
      Value* size = b_.Ints({1});
      for (const int64_t label : *merged)
        size = b_.Op("Mul", {size, Size(term.value, term.Axis(label))});
      sizes.push_back(size);
    }
    return Reshape(ordered, sizes);
  }

  Builder& b_;
};

Result<std::vector<Term>> ParseOperands(ImportContext& c, std::string_view text) {
  if (const int64_t count = std::count(text.begin(), text.end(), ',') + 1;
      count != c.num_inputs()) {
    return Invalid("the equation has {} terms, for {} inputs", count, c.num_inputs());
  }
  std::vector<Term> terms;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const size_t comma = std::min(text.find(','), text.size());
    ASSIGN_OR_RETURN(Term term, ParseOperand(text.substr(0, comma), c.input(i)));
    if (term.value->dtype() != c.input(0)->dtype()) {
      return Invalid("the inputs are {} and {}", c.input(0)->dtype(), term.value->dtype());
    }
    terms.push_back(std::move(term));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return terms;
}

// Narrow integers wrap to the same result from a wider type.
DType ComputedAs(DType dtype) {
  if (kHalfTypes.Has(dtype)) return DType::kF32;
  return kIntegerTypes.Has(dtype) && SizeOf(dtype) < 4 ? DType::kI32 : dtype;
}

Status Einsum(ImportContext& c) {
  std::string equation = c.TakeString("equation");
  std::erase(equation, ' ');
  const std::string_view text = equation;
  const size_t arrow = text.find("->");
  ASSIGN_OR_RETURN(std::vector<Term> terms, ParseOperands(c, text.substr(0, arrow)));
  const auto labels_from = [&](size_t first) {
    Labels all;
    for (size_t i = first; i < terms.size(); ++i) all.append(terms[i].labels);
    return all;
  };
  std::optional<std::string_view> result_text;
  if (arrow != std::string_view::npos) result_text = text.substr(arrow + 2);
  ASSIGN_OR_RETURN(const Labels result, ResultLabels(result_text, labels_from(0)));

  const DType dtype = c.input(0)->dtype();
  for (Term& term : terms) term.value = c.Cast(term.value, ComputedAs(dtype));
  Contraction contraction(c);
  Term total = contraction.Simplify(terms[0], result + labels_from(1));
  for (size_t i = 1; i < terms.size(); ++i) {
    const Labels needed = result + labels_from(i + 1);
    total =
        contraction.Multiply(total, contraction.Simplify(terms[i], needed + total.labels), needed);
  }
  return c.Return({c.Cast(contraction.InOrder(total, result), dtype)});
}

Status Gemm(ImportContext& c) {
  c.attrs.Erase("broadcast");  // Before opset 7, the permission for C to broadcast.
  return Direct(c);
}

const OnnxImporters kRows({
    {"Det", 11, Direct},
    {"Einsum", 12, Einsum, "(Inputs:T* -> Output:T) equation:String!",
     "A sum of products over the axes that an equation names."},
    {"Gemm", 1, Gemm},
    {"MatMul", 1, Direct},
});

}  // namespace
}  // namespace openatc
