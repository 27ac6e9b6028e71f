// Widens the half-precision regions of a mixed model over the operators that the level or the user
// allows; docs/precision.md defines the levels and strategies. Flood-fill is a minimum cut, which
// never adds casts, and a level does not extend to nodes that --fp16 would keep in float32.

#include <algorithm>

#include "passes/precision/hazards.h"
#include "passes/precision/passes.h"
#include "passes/precision/placement.h"
#include "passes/precision/retype.h"
#include "passes/target.h"
#include "toolkit/base/status.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal::precision {
namespace {

constexpr std::string_view kLevelOne[] = {"Expand", "Gelu",    "Relu", "Reshape",   "Slice",
                                          "Split",  "Squeeze", "Tanh", "Transpose", "Unsqueeze"};
constexpr std::string_view kLevelTwo[] = {"Add",    "BiasGelu",           "Dropout", "FastGelu",
                                          "Gather", "LayerNormalization", "Where"};

bool IsSoftmaxBetweenCasts(const Flow& flow, const Step& step) {
  if (!step.Is({"Softmax"})) return false;
  const Step* before = flow.Writer(*step.node->input(0));
  const Node* after = step.node->output()->sole_user();
  return before && IsUpcast(flow, *before) && after && CastTarget(*after) == flow.to();
}

bool IsAllowedAt(int level, const Flow& flow, const Step& step) {
  const std::string& type = step.node->op_type();
  return (level >= 1 && std::ranges::count(kLevelOne, type) > 0) ||
         (level >= 2 && std::ranges::count(kLevelTwo, type) > 0) ||
         IsSoftmaxBetweenCasts(flow, step);
}

// The user's own list overrides our caution, short of a constant that the type can't hold.
bool IsOnlyCaution(const Flow& flow, const Step& step) {
  return step.kept != Reason::kNone && std::ranges::none_of(step.sources, [&](auto* it) {
           return flow.extreme_constants.contains(it);
         });
}

absl::Status KeepWhatIsNotAllowed(Flow& flow, const PrecisionOptions& options, const Goal& goal,
                                  PassContext& context) {
  MILL_RETURN_IF_ERROR(CheckOperatorNames("--cast-allow", options.cast_allow, flow.model()));
  MILL_RETURN_IF_ERROR(KeepExcluded(flow, goal, options.exclude_ops));
  goal.target->floats->KeepUnrunnable(flow);
  std::vector<bool> is_possible;
  for (const Step& step : flow.steps()) is_possible.push_back(step.kept == Reason::kNone);
  // No mask is clamped here, since that would add casts.
  MILL_RETURN_IF_ERROR(KeepHazards(flow, *goal.target->floats, context));

  for (size_t i = 0; i < flow.steps().size(); ++i) {
    Step& step = flow.steps()[i];
    const bool is_node = step.kind == Step::Kind::kNode;
    if (is_node && std::ranges::count(options.cast_allow, step.node->op_type()) > 0) {
      if (is_possible[i] && IsOnlyCaution(flow, step)) step.kept = Reason::kNone;
    } else if (!is_node || !IsAllowedAt(options.cast_level.value_or(1), flow, step)) {
      step.Keep(Reason::kNotAllowed);
    }
    // The weights of a step that stays are not rounded either.
    if (step.kept != Reason::kNone) step.Keep(Reason::kNotAllowed);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> PropagateCasts(const PrecisionOptions& options, const Goal& goal,
                                       Model& model, PassContext& context) {
  const int64_t tidied = TidyCasts(model, context.shapes);
  const CastStrategy strategy = options.cast_strategy.value_or(CastStrategy::kFloodFill);
  if (strategy == CastStrategy::kNone) return tidied;

  Flow flow(model, context.shapes, DataType::kFloat,
            options.bf16 ? DataType::kBfloat16 : DataType::kFloat16, /*convert_interface=*/false);
  MILL_RETURN_IF_ERROR(KeepWhatIsNotAllowed(flow, options, goal, context));
  if (strategy == CastStrategy::kFloodFill) PlaceCasts(flow, Aim::kFewestCasts);
  MILL_ASSIGN_OR_RETURN(const int64_t changes, Retype(flow));
  if (changes == 0) return tidied;
  const int64_t tidied_again = TidyCasts(model, context.shapes);
  return tidied + changes + tidied_again + goal.target->floats->RepairAfterRetyping(model);
}

}  // namespace onnxmill::internal::precision
