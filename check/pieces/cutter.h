#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "check/pieces/plan.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// Makes a model of each piece, at a cost that follows the piece's size.
class Cutter {
 public:
  // With `declares_shapes`, what crosses a cut keeps its inferred shape, on which ONNX Runtime's
  // own rewrites depend. `order` must outlive this.
  Cutter(const RunningOrder& order, bool declares_shapes);

  // Its inputs are those of the model that it reads, and the results of earlier pieces. Its outputs
  // are those of the model that it makes, and what later pieces read. Values keep their names.
  std::unique_ptr<Model> Cut(const Piece& piece);

 private:
  Declaration DeclarationOf(const Value& crossing);

  const RunningOrder& order_;
  bool declares_shapes_;
  std::unique_ptr<Model> shell_;  // The model with an empty main graph.
  absl::flat_hash_map<const Value*, int> output_indices_;
  ShapeAnalysis shapes_;
};

}  // namespace onnxmill::internal
