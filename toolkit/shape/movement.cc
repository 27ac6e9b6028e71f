#include "toolkit/shape/movement.h"

#include <algorithm>
#include <numeric>

#include "toolkit/shape/operands.h"
#include "toolkit/tensor/box.h"

namespace onnxmill::internal {
namespace {

// For each axis of the result, what each index along it adds to the source position.
using AxisTables = std::vector<Dims>;

Dims Steps(int64_t count, int64_t first, int64_t step) {
  Dims table(count);
  for (int64_t i = 0; i < count; ++i) table[i] = first + i * step;
  return table;
}

// An axis longer than the result is being cut, and gets its table from the caller.
AxisTables InPlace(const Dims& in, int64_t result_elements) {
  const Dims strides = Strides(in);
  AxisTables tables;
  for (size_t axis = 0; axis < in.size(); ++axis)
    tables.push_back(Steps(std::min(in[axis], result_elements), 0, strides[axis]));
  return tables;
}

Dims Combine(const AxisTables& tables) {
  Dims positions = {0};
  for (const Dims& table : tables) {
    Dims longer;
    longer.reserve(positions.size() * table.size());
    for (const int64_t position : positions) {
      for (const int64_t offset : table) longer.push_back(position + offset);
    }
    positions = std::move(longer);
  }
  return positions;
}

// The tables for an operator with one data input, of dimensions `in`.
std::optional<AxisTables> TraceAxes(const Node& node, int output_index, const Dims& in,
                                    const Dims& out, ShapeAnalysis& shapes) {
  const Dims strides = Strides(in);
  AxisTables tables = InPlace(in, ElementCount(out));
  const auto axis = NormalizeAxis(node.Int("axis", 0), std::ssize(in));
  if (node.Is("Gather")) {
    const auto indices = shapes.IntsOf(node.input(1));
    if (!indices || !axis) return std::nullopt;
    tables[*axis].clear();
    for (const int64_t index : *indices) {
      const auto row = NormalizeAxis(index, in[*axis]);
      if (!row) return std::nullopt;
      tables[*axis].push_back(*row * strides[*axis]);
    }
    return tables;
  }
  if (in.size() != out.size()) return std::nullopt;
  if (node.Is("Transpose")) {
    const auto permutation = PermutationOf(node, shapes);
    if (!permutation) return std::nullopt;
    AxisTables permuted;
    for (const int64_t source : *permutation) permuted.push_back(tables[source]);
    return permuted;
  }
  if (node.Is("Slice")) {
    const auto slices = SlicedAxes(node, shapes);
    if (!slices) return std::nullopt;
    for (const SlicedAxis& slice : *slices) {
      if (!slice.start || !slice.start->constant()) return std::nullopt;
      const int64_t stride = strides[slice.axis];
      const int64_t step = out[slice.axis] > 1 ? slice.step : 0;
      tables[slice.axis] = Steps(out[slice.axis], *slice.start->constant() * stride, step * stride);
    }
    return tables;
  }
  if (node.Is("Split")) {
    const auto symbolic = SplitSizes(node, shapes);
    const auto sizes = symbolic ? ToDims(*symbolic) : std::nullopt;
    if (!sizes || !axis ||
        Dim(in[*axis]) != std::accumulate(symbolic->begin(), symbolic->end(), Dim()))
      return std::nullopt;
    const int64_t first =
        std::accumulate(sizes->begin(), sizes->begin() + output_index, int64_t{0});
    tables[*axis] = Steps(out[*axis], first * strides[*axis], strides[*axis]);
    return tables;
  }
  if (!node.Is("Tile")) return std::nullopt;
  for (size_t i = 0; i < in.size(); ++i) {
    for (int64_t index = in[i]; index < out[i]; ++index)
      tables[i].push_back(index % in[i] * strides[i]);
  }
  return tables;
}

std::optional<std::vector<ElementSource>> TraceConcat(const Node& node, const Dims& out,
                                                      ShapeAnalysis& shapes) {
  const auto axis = NormalizeAxis(node.Int("axis", 0), std::ssize(out));
  if (!axis) return std::nullopt;
  const int64_t rows = ElementCount(std::span(out).first(*axis));
  Dims row_lengths;
  for (const Value* input : node.inputs()) {
    auto dims = shapes.Of(input).dims();
    if (!dims || dims->size() != out.size()) return std::nullopt;
    row_lengths.push_back(ElementCount(*dims) / rows);
    (*dims)[*axis] = out[*axis];
    if (*dims != out) return std::nullopt;
  }
  std::vector<ElementSource> sources;
  for (int64_t row = 0; row < rows; ++row) {
    for (int input = 0; input < node.input_count(); ++input) {
      for (int64_t i = 0; i < row_lengths[input]; ++i)
        sources.push_back({input, row * row_lengths[input] + i});
    }
  }
  return sources;
}

}  // namespace

std::optional<Dims> BroadcastPositions(const Dims& from, const Dims& to) {
  if (from.size() > to.size()) return std::nullopt;
  if (ElementCount(to) == 0) return Dims();
  Dims padded(to.size() - from.size(), 1);
  padded.insert(padded.end(), from.begin(), from.end());
  AxisTables tables = InPlace(padded, ElementCount(to));
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (padded[axis] != 1 && padded[axis] != to[axis]) return std::nullopt;
    tables[axis].resize(to[axis], 0);
  }
  return Combine(tables);
}

std::optional<std::vector<Dim>> SplitSizes(const Node& node, ShapeAnalysis& shapes) {
  const int64_t parts = node.output_count();
  std::optional<std::vector<Dim>> sizes;
  if (const Dims* listed = node.Ints("split")) {
    sizes = ToShape(*listed);
  } else if (node.input(1)) {
    sizes = shapes.Of(node.input(1)).elements;
  } else {
    const Facts& in = shapes.Of(node.input(0));
    const auto axis = NormalizeAxis(node.Int("axis", 0), in.rank());
    if (!axis) return std::nullopt;
    const Dim part = FloorDiv(in.dim(*axis) + (parts - 1), parts);
    sizes.emplace(parts, part);
    if (node.FindAttribute("num_outputs"))
      sizes->back() = Max(in.dim(*axis) - part * (parts - 1), 0);
  }
  if (!sizes || std::ssize(*sizes) != parts) return std::nullopt;
  if (std::ranges::any_of(*sizes, [](const Dim& size) { return size.highest() < 0; }))
    return std::nullopt;
  return sizes;
}

std::optional<std::vector<ElementSource>> TraceElements(const Node& node, int output_index,
                                                        const Dims& dims, ShapeAnalysis& shapes) {
  const bool in_order = IsReshaping(node) || node.Is("Identity");
  if (!in_order &&
      !node.IsAnyOf({"Transpose", "Slice", "Split", "Gather", "Concat", "Expand", "Tile"})) {
    return std::nullopt;
  }
  const int64_t count = ElementCount(dims);
  if (count == 0) return std::vector<ElementSource>();
  if (node.Is("Concat")) return TraceConcat(node, dims, shapes);
  const auto in = shapes.Of(node.input(0)).dims();
  if (!in || CheckedElementCount(*in).value_or(0) == 0) return std::nullopt;

  std::optional<Dims> positions;
  if (in_order) {
    if (ElementCount(*in) == count) positions = Steps(count, 0, 1);
  } else if (node.Is("Expand")) {
    positions = BroadcastPositions(*in, dims);
  } else if (const auto tables = TraceAxes(node, output_index, *in, dims, shapes)) {
    positions = Combine(*tables);
  }
  if (!positions || std::ssize(*positions) != count) return std::nullopt;
  std::vector<ElementSource> sources;
  sources.reserve(count);
  for (const int64_t position : *positions) sources.push_back({0, position});
  return sources;
}

}  // namespace onnxmill::internal
