#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// Where one element of a result comes from.
struct ElementSource {
  int input;
  int64_t position;  // Row-major.
};

// For an operator that only moves elements (the reshaping ones, Identity, Transpose, Slice, Split,
// Gather, Concat, Expand, Tile): the source of each element of one output, whose dimensions are
// `dims`. Needs constant shapes and arguments. The caller keeps `dims` small.
std::optional<std::vector<ElementSource>> TraceElements(const Node& node, int output_index,
                                                        const Dims& dims, ShapeAnalysis& shapes);

// For each element of a tensor of `to`, the position of the one that broadcasts to it from `from`.
std::optional<Dims> BroadcastPositions(const Dims& from, const Dims& to);

// The size of each part of a Split along its axis.
std::optional<std::vector<Dim>> SplitSizes(const Node& node, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
