// What the files of gradient rules share.

#pragma once

#include "passes/training/math_builder.h"
#include "toolkit/base/status.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal {

// One node on the way back from the loss.
struct Backward {
  MathBuilder& m;
  const Node& node;
  std::vector<Value*> output_gradients;  // Null for an output that the loss does not depend on.
  int input = 0;                         // The one whose gradient is wanted.
  // For a rule to keep from one input to the next. Other repeated work is merged by the simplifier.
  std::vector<Value*> kept;

  Value* g() const { return output_gradients[0]; }
  Value* x(int index = 0) const { return node.input(index); }
  Value* y() const { return node.output(); }
  // Fails if the rank is not known.
  absl::StatusOr<int> RankOf(const Value* value) const;
  // `value`, which has the shape of the output, summed to that of the input in question.
  Value* Unbroadcast(Value* value) const { return m.SumTo(value, x(input)); }
};

// A value of the input's shape and type, or null if the output does not vary with that input.
using Gradient = absl::StatusOr<Value*>;

struct GradientRule {
  std::string_view op_type;
  Gradient (*gradient)(Backward&);
  bool takes_every_output = false;
};
using GradientRules = std::vector<GradientRule>;

GradientRules ElementwiseRules();
GradientRules LayoutRules();
GradientRules ProductRules();
GradientRules ReductionRules();
GradientRules WindowRules();

// The gradient of an output whose elements were copied from `positions` in the flattened `x`.
Value* ScatterBack(MathBuilder& m, Value* g, Value* positions, Value* x);

}  // namespace onnxmill::internal
