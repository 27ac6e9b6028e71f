#include "passes/precision/hazards.h"

#include <algorithm>

#include "passes/selection.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal::precision {
namespace {

// A Cast of a weight, or of one of the model's inputs, says nothing about the arithmetic after it.
bool IsComputedIn(DataType type, const Value& value, const Flow& flow) {
  const bool is_given = value.initializer() || (value.is_input() && !value.graph().owner());
  return !is_given && flow.ElementOf(&value) == type;
}

}  // namespace

absl::Status CheckOperatorNames(std::string_view flag, const std::vector<std::string>& operators,
                                const Model& model) {
  const std::vector<Node*> nodes = AllNodes(model.graph());
  for (const std::string& name : operators) {
    if (std::ranges::count(AllOperators(), name, &Operator::name) > 0 ||
        std::ranges::count(nodes, name, &Node::op_type) > 0)
      continue;
    return ModelError(flag, ": no operator is called '", name,
                      "'; `onnxmill inspect` lists those of the model");
  }
  return absl::OkStatus();
}

absl::Status KeepExcluded(Flow& flow, const Goal& goal, const std::vector<std::string>& operators) {
  MILL_RETURN_IF_ERROR(CheckOperatorNames("--exclude-ops", operators, flow.model()));
  MILL_ASSIGN_OR_RETURN(const Selection excluded, Selection::Make(goal.exclude, flow.model()));
  // A weight must not be rounded on its way to an excluded node.
  ValueTable<bool> is_read(flow, false);
  flow.Backward(is_read, [&](Step& step) {
    if (step.kind == Step::Kind::kInterface) return;
    const bool leads_there = step.Is({"Cast", "DequantizeLinear", "Identity", "Transpose"}) &&
                             is_read[step.node->output()];
    if (!leads_there && !excluded.Has(*step.node) &&
        std::ranges::count(operators, step.node->op_type()) == 0) {
      return;
    }
    step.Keep(Reason::kExcluded);
    for (const Value* source : step.sources) is_read[source] = true;
  });
  return absl::OkStatus();
}

void KeepAuthorsChoice(Flow& flow) {
  ValueTable<bool> was_half(flow, false);
  flow.Forward(was_half, [&](Step& step) {
    const bool widens = step.Is({"Cast"}) && IsComputedIn(flow.to(), *step.node->input(0), flow);
    if (!widens && std::ranges::none_of(step.sources, [&](auto* it) { return was_half[it]; }))
      return;
    for (const Value* result : step.results) was_half[result] = true;
  });
  ValueTable<bool> will_be_half(flow, false);
  flow.Backward(will_be_half, [&](Step& step) {
    const auto is_between = [&](const Value* it) { return was_half[it] && will_be_half[it]; };
    if (std::ranges::any_of(step.results, is_between)) {
      step.Keep(Reason::kAuthorsChoice);
    } else if (CastTarget(*step.node) != flow.to()) {
      return;
    }
    for (const Value* source : step.sources) will_be_half[source] = true;
  });
}

absl::Status KeepHazards(Flow& flow, const FloatSupport& support, PassContext& context) {
  const Origins origins = FindOrigins(flow);
  support.KeepUnrunnable(flow);
  support.KeepUnwise(flow, context.shapes);
  KeepQuantized(flow);
  KeepExact(flow, origins);
  const ValueTable<bool> is_statistic = KeepStatistics(flow, origins);
  KeepQuotients(flow, origins, is_statistic);
  MILL_RETURN_IF_ERROR(KeepExtremes(flow, context.resources));
  return KeepMeasuredExtremes(flow, context);
}

}  // namespace onnxmill::internal::precision
