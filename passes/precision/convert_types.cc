// --fp16, --fp16-weights, --bf16 and --fp32: plan on a Flow, then retype.

#include <algorithm>

#include "passes/opset/convert.h"
#include "passes/precision/hazards.h"
#include "passes/precision/notes.h"
#include "passes/precision/passes.h"
#include "passes/precision/placement.h"
#include "passes/precision/retype.h"
#include "passes/target.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opsets.h"

namespace onnxmill::internal::precision {
namespace {

bool TakesBfloat16(const Node& node, int64_t opset) {
  const Signature* signature = node.is_standard() ? FindSignature(node.op_type(), opset) : nullptr;
  return signature && signature->input(0) &&
         signature->input(0)->AllowsTensorOf(DataType::kBfloat16);
}

// The opset rises beyond the first with the type only for the sake of heavy operators, or of the
// target.
int64_t OpsetFor(DataType type, const Model& model, const Goal& goal) {
  if (type != DataType::kBfloat16) return since::kNumberedCast;
  const int64_t opset = std::max(model.opset(), since::kBfloat16);
  const auto gains = [&](const Node* node) {
    return HasTrait(*node, trait::kConvolves | trait::kRecurrent) &&
           TakesBfloat16(*node, since::kBfloat16Everywhere) && !TakesBfloat16(*node, opset);
  };
  if (goal.opset) return since::kBfloat16;
  const std::vector<Node*> nodes = AllNodes(model.graph());
  if (std::ranges::any_of(nodes, gains)) return since::kBfloat16Everywhere;
  int64_t least = since::kBfloat16;
  for (const Node* node : nodes)
    least = std::max(least, goal.target->floats->LeastOpset(*node, type));
  return least;
}

std::string_view FlagFor(DataType type) {
  if (type == DataType::kFloat) return "--fp32";
  return type == DataType::kFloat16 ? "--fp16" : "--bf16";
}

// There are no adapters for the oldest opsets, but most of their operators need none.
bool RelabelOldOpset(Model& model) {
  const auto is_unchanged = [](const Node* node) {
    return !node->is_standard() ||
           FindSignature(*node) == FindSignature(node->op_type(), since::kBroadcasting);
  };
  if (model.opset() >= since::kBroadcasting ||
      !std::ranges::all_of(AllNodes(model.graph()), is_unchanged)) {
    return false;
  }
  model.SetOpset("", since::kBroadcasting);
  return true;
}

// A model with nothing to convert keeps its opset.
absl::StatusOr<int64_t> RaiseOpset(DataType from, DataType to, const Goal& goal, Model& model,
                                   PassContext& context) {
  const int64_t needed = OpsetFor(to, model, goal);
  if (model.opset() == 0 || model.opset() >= needed ||
      Flow(model, context.shapes, from, to, /*convert_interface=*/false).steps().empty()) {
    return 0;
  }
  const bool relabelled = !goal.opset && RelabelOldOpset(model);
  MILL_ASSIGN_OR_RETURN(const int64_t changes,
                        RequireOpset(model, needed, goal, FlagFor(to), context));
  return changes + relabelled;
}

bool MultipliesInFloat16(const Model& model) {
  ShapeAnalysis shapes;
  return std::ranges::any_of(AllNodes(model.graph()), [&](const Node* node) {
    return HasTrait(*node, trait::kProduct | trait::kBlockWeight | trait::kRecurrent) &&
           shapes.Of(node->output()).type == DataType::kFloat16;
  });
}

absl::StatusOr<int64_t> Finish(Flow& flow, const Target& target, PassContext& context) {
  flow.KeepGroupsWhole();
  NoteWhatIsKept(flow, target.runtime, context.notes);
  MILL_ASSIGN_OR_RETURN(const int64_t changes, Retype(flow));
  if (changes == 0) return 0;
  const int64_t tidied = TidyCasts(flow.model(), context.shapes);
  return changes + tidied + target.floats->RepairAfterRetyping(flow.model());
}

}  // namespace

absl::StatusOr<int64_t> Narrow(DataType half, const PrecisionOptions& options, const Goal& goal,
                               Model& model, PassContext& context) {
  const DataType other = half == DataType::kFloat16 ? DataType::kBfloat16 : DataType::kFloat16;
  MILL_ASSIGN_OR_RETURN(const int64_t widened, Widen(other, options, goal, model, context));
  MILL_ASSIGN_OR_RETURN(const int64_t raised,
                        RaiseOpset(DataType::kFloat, half, goal, model, context));

  Flow flow(model, context.shapes, DataType::kFloat, half, options.convert_io);
  MILL_RETURN_IF_ERROR(KeepExcluded(flow, goal, options.exclude_ops));
  flow.clamps_masks = goal.target->floats->ClampsMasks();
  MILL_RETURN_IF_ERROR(KeepHazards(flow, *goal.target->floats, context));
  KeepAuthorsChoice(flow);
  PlaceCasts(flow, Aim::kMostHalf);
  MILL_ASSIGN_OR_RETURN(const int64_t narrowed, Finish(flow, *goal.target, context));
  if (narrowed > 0 && half == DataType::kFloat16 && MultipliesInFloat16(model)) {
    if (std::string cost = goal.target->floats->CostOfFloat16(); !cost.empty()) {
      context.notes.push_back(
          {Note::Audience::kSummary, "slower", "",
           cost + "; --fp16-weights halves the file and keeps float32 arithmetic"});
    }
  }
  return raised + widened + narrowed;
}

absl::StatusOr<int64_t> NarrowWeights(const PrecisionOptions& options, const Goal& goal,
                                      Model& model, PassContext& context) {
  MILL_ASSIGN_OR_RETURN(const int64_t raised,
                        RaiseOpset(DataType::kFloat, DataType::kFloat16, goal, model, context));
  Flow flow(model, context.shapes, DataType::kFloat, DataType::kFloat16,
            /*convert_interface=*/false);
  MILL_RETURN_IF_ERROR(KeepExcluded(flow, goal, options.exclude_ops));
  MILL_RETURN_IF_ERROR(KeepHazards(flow, *goal.target->floats, context));
  // A norm's vectors are small, and its variances may well be below float16's range.
  for (Step& step : flow.steps())
    step.Keep(step.role == Role::kNormalizes ? Reason::kExact : Reason::kAuthorsChoice);
  MILL_ASSIGN_OR_RETURN(const int64_t stored, Retype(flow));
  return raised + stored;
}

absl::StatusOr<int64_t> Widen(DataType half, const PrecisionOptions& options, const Goal& goal,
                              Model& model, PassContext& context) {
  MILL_ASSIGN_OR_RETURN(const int64_t raised,
                        RaiseOpset(half, DataType::kFloat, goal, model, context));
  Flow flow(model, context.shapes, half, DataType::kFloat, options.convert_io);
  MILL_ASSIGN_OR_RETURN(const int64_t widened, Finish(flow, *goal.target, context));
  return raised + widened;
}

}  // namespace onnxmill::internal::precision
