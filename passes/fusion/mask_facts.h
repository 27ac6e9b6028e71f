#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "toolkit/rewrite/pattern.h"

namespace onnxmill::internal {

// What is proven of a mask's elements, whatever the model's inputs. Its last two axes are its rows
// and columns.
struct MaskFacts {
  static constexpr uint64_t kColumns = 1;
  static constexpr uint64_t kRows = 2;

  // An element is `inside` where column - row <= edge, and else `outside`.
  struct Triangle {
    Dim edge;
    double inside;
    double outside;
  };

  // The few values that an element can have, ascending. Empty if they are not known.
  std::vector<double> levels;
  // A bit for each axis, from the last, along which elements may differ.
  uint64_t varies = 0;
  // If set, the elements count up from it along the one axis that varies.
  std::optional<Dim> ramp;
  std::optional<Triangle> triangle;
};

// Looks at a bounded number of nodes.
MaskFacts AnalyzeMask(const Value* mask, MatchContext& context);

}  // namespace onnxmill::internal
