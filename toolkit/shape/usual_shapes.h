#pragma once

#include <cstdint>
#include <memory>

#include "toolkit/ir/graph.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// The shapes of the runs that fused operators accept. They are sharper than the proven ones, by two
// assumptions that those operators check for themselves, failing where one does not hold:
//
//  - Tensors are not empty. So an input is long enough for each convolution and pool that it goes
//    through, and a size such as `samples / 320 - 1` is known not to be negative.
//  - Two dimensions of the inputs are equal if they have the same name and some node needs them to
//    be equal or to broadcast. We call them tied.
//
// So in `Add(ids[batch, sequence], mask[batch, sequence])` both pairs are tied. A `sequence` that
// an export also puts on its cache is not, for the two lengths are only ever added.
class UsualShapes {
 public:
  UsualShapes();
  ~UsualShapes();

  // The analysis for the model with this main graph. Looks for ties if it has been cleared.
  ShapeAnalysis& For(const Graph& graph);
  // Forgets the facts. Ties stay, since they outlast the nodes that showed them.
  void ClearFacts();
  // For when the inputs may have changed, or the model is another.
  void Clear();

 private:
  class Ties;

  ShapeAnalysis shapes_;
  std::unique_ptr<Ties> ties_;
  bool is_current_ = false;
};

}  // namespace onnxmill::internal
