// Leaves out the initial state of an RNN, GRU or LSTM that is all zeros, which is the default. The
// nodes that gave it the batch's size go with it.

#include <algorithm>

#include "passes/simplify/passes.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

constexpr int kMaxDepth = 6;

bool IsZeros(const Value* value, int depth) {
  if (!value || depth > kMaxDepth) return false;
  const Node* node = value->producer();
  if (!node) return UniformOf(value) == 0;
  if (node->Is("ConstantOfShape")) return ToScalar(FillOf(*node)) == 0;
  return HasTrait(*node, trait::kRearranges | trait::kCasts) && IsZeros(node->input(0), depth + 1);
}

Rewrite MatchZeroStates(const Node& node, MatchContext&) {
  constexpr int kHidden = 5;
  constexpr int kCell = 6;
  std::vector<Ref> inputs(node.inputs().begin(), node.inputs().end());
  bool has_changed = false;
  for (const int state : {kHidden, kCell}) {
    if (!IsZeros(node.input(state), 0)) continue;
    inputs[state] = Ref();
    has_changed = true;
  }
  if (!has_changed) return Decline("no initial state is known to be zeros");
  std::vector<bool> wanted(node.output_count());
  for (const Value* output : node.outputs()) wanted[output->output_index()] = true;
  Patch patch;
  const std::vector<Ref> outputs =
      patch.AddWithOutputs(node.operation(), std::move(inputs), wanted);
  for (Value* output : node.outputs()) patch.Replace(output, outputs[output->output_index()]);
  return patch;
}

}  // namespace

Pass DropZeroStatesPass() {
  return PatternPass("drop-zero-states",
                     "Leave out the initial states of recurrent layers that are zeros",
                     {{{"GRU", "LSTM", "RNN"}, MatchZeroStates}});
}

}  // namespace onnxmill::internal
