// --fp16, --bf16 and --fp32: plan on a Flow, then retype.

#include <algorithm>

#include "passes/opset/convert.h"
#include "passes/precision/hazards.h"
#include "passes/precision/notes.h"
#include "passes/precision/passes.h"
#include "passes/precision/placement.h"
#include "passes/precision/retype.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::precision {
namespace {

// Before it, operators broadcast by attribute, Cast names its type in a string, and runtimes
// guarantee nothing.
constexpr int64_t kFirstOpsetForFloat16 = 7;
constexpr int64_t kFirstOpsetWithBfloat16 = 13;
// Convolutions, pools and recurrent layers.
constexpr int64_t kOpsetWithBfloat16Everywhere = 22;

bool TakesBfloat16(const Node& node, int64_t opset) {
  const Signature* signature = FindSignature(node.op_type(), opset);
  return signature && signature->input(0) &&
         signature->input(0)->AllowsTensorOf(DataType::kBfloat16);
}

// The opset rises beyond the first with the type only for the sake of heavy operators.
int64_t OpsetFor(DataType half, const Model& model, const Goal& goal) {
  if (half == DataType::kFloat16) return kFirstOpsetForFloat16;
  const int64_t opset = std::max(model.opset(), kFirstOpsetWithBfloat16);
  const auto gains = [&](const Node* node) {
    return node->IsAnyOf({"Conv", "ConvTranspose", "DeformConv", "GRU", "LSTM", "RNN"}) &&
           !TakesBfloat16(*node, opset);
  };
  return !goal.opset && std::ranges::any_of(AllNodes(model.graph()), gains)
             ? kOpsetWithBfloat16Everywhere
             : kFirstOpsetWithBfloat16;
}

absl::StatusOr<int64_t> RaiseOpset(DataType half, const Goal& goal, Model& model,
                                   PassContext& context) {
  if (model.opset() == 0) return 0;
  return RequireOpset(model, OpsetFor(half, model, goal), goal,
                      half == DataType::kFloat16 ? "--fp16" : "--bf16", context);
}

absl::StatusOr<int64_t> Finish(Flow& flow, PassContext& context) {
  flow.KeepGroupsWhole();
  NoteWhatIsKept(flow, context.notes);
  MILL_ASSIGN_OR_RETURN(const int64_t changes, Retype(flow));
  return changes == 0 ? 0 : changes + TidyCasts(flow.model(), context.shapes);
}

}  // namespace

absl::StatusOr<int64_t> Narrow(DataType half, const PrecisionOptions& options, const Goal& goal,
                               Model& model, PassContext& context) {
  MILL_ASSIGN_OR_RETURN(const int64_t raised, RaiseOpset(half, goal, model, context));
  const DataType other = half == DataType::kFloat16 ? DataType::kBfloat16 : DataType::kFloat16;
  MILL_ASSIGN_OR_RETURN(const int64_t widened, Widen(other, options, model, context));

  Flow flow(model, context.shapes, DataType::kFloat, half, options.convert_io);
  MILL_RETURN_IF_ERROR(KeepExcluded(flow, goal, options.exclude_ops));
  MILL_RETURN_IF_ERROR(KeepHazards(flow, goal.target, context));
  KeepAuthorsChoice(flow);
  PlaceCasts(flow, Aim::kMostHalf);
  MILL_ASSIGN_OR_RETURN(const int64_t narrowed, Finish(flow, context));
  return raised + widened + narrowed;
}

absl::StatusOr<int64_t> Widen(DataType half, const PrecisionOptions& options, Model& model,
                              PassContext& context) {
  Flow flow(model, context.shapes, half, DataType::kFloat, options.convert_io);
  return Finish(flow, context);
}

}  // namespace onnxmill::precision
