#include "passes/training/differentiate.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "passes/training/names.h"
#include "passes/training/rule.h"
#include "toolkit/ir/qualified_type.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

const GradientRule* FindRule(const Node& node) {
  static const auto& rules = *[] {
    auto* by_type = new absl::flat_hash_map<std::string_view, GradientRule>;
    for (const GradientRules& family :
         {ElementwiseRules(), LayoutRules(), ProductRules(), ReductionRules(), WindowRules()}) {
      for (const GradientRule& rule : family) by_type->emplace(rule.op_type, rule);
    }
    return by_type;
  }();
  const auto found = node.is_standard() ? rules.find(node.op_type()) : rules.end();
  return found == rules.end() ? nullptr : &found->second;
}

class Differentiator {
 public:
  Differentiator(Model& model, ShapeAnalysis& shapes)
      : graph_(model.graph()), shapes_(shapes), math_(graph_, shapes), forward_(graph_.nodes()) {}

  absl::Status Run(const std::vector<Value*>& trained) {
    FindWhatVaries(trained);
    Value* loss = graph_.outputs()[0];
    math_.Begin(loss->name() + kGradientSuffix, DataType::kFloat);
    Accumulate(*loss, math_.Number(1));
    for (const Node* node : std::views::reverse(forward_)) MILL_RETURN_IF_ERROR(StepBack(*node));
    return absl::OkStatus();
  }

  // Null if the loss does not depend on the value.
  Value* GradientOf(const Value* value) const {
    const auto found = gradients_.find(value);
    return found == gradients_.end() ? nullptr : found->second;
  }

 private:
  bool Varies(const Node& node) const {
    return std::ranges::any_of(Dependencies(node),
                               [&](const Value* it) { return varying_.contains(it); });
  }

  // Whatever is not known to hold integers may carry a gradient.
  void FindWhatVaries(const std::vector<Value*>& trained) {
    varying_.insert(trained.begin(), trained.end());
    for (Node* node : forward_) {
      if (!Varies(*node)) continue;
      if (node->Is("Dropout") && !node->output(1)) {
        node->TruncateOutputs(1);
        node->AddOutput(graph_.model().FreshName(node->output()->name() + "_mask"));
      }
      for (const Value* output : node->outputs()) {
        const DataType type = shapes_.Of(output).type;
        if (!IsInteger(type) && type != DataType::kBool) varying_.insert(output);
      }
    }
  }

  absl::Status StepBack(const Node& node) {
    Backward backward{math_, node};
    for (int i = 0; i < node.output_count(); ++i)
      backward.output_gradients.push_back(GradientOf(node.output(i)));
    const auto reached =
        std::ranges::count_if(backward.output_gradients, [](const Value* it) { return it; });
    if (reached == 0 || !Varies(node)) return absl::OkStatus();
    const GradientRule* rule = FindRule(node);
    if (!rule || (!rule->takes_every_output && (reached > 1 || !backward.g()))) {
      return ModelError(
          Describe(node),
          " lies between a trained weight and the loss, and there is no gradient rule for ",
          rule ? "the later outputs of " : "", QualifiedType(node),
          node.is_standard() ? "; freeze the weights before it"
                             : "; use the model from before fusion");
    }
    const Value* result = node.outputs()[0];
    for (; backward.input < node.input_count(); ++backward.input) {
      const Value* input = node.input(backward.input);
      if (!varying_.contains(input)) continue;
      math_.Begin((node.name().empty() ? result->name() : node.name()) + kGradientSuffix,
                  shapes_.Of(result).type);
      const Gradient gradient = rule->gradient(backward);
      MILL_RETURN_IF_ERROR(InContext("can't differentiate " + Describe(node), gradient.status()));
      if (*gradient) Accumulate(*input, *gradient);
    }
    return absl::OkStatus();
  }

  // A gradient has its value's shape, which inference could not always tell from the operators.
  void Accumulate(const Value& value, Value* part) {
    Value*& sum = gradients_[&value];
    sum = sum ? math_.Plus(sum, part) : math_.Add({"Identity"}, {part});
    shapes_.Inherit(*sum, value);
  }

  Graph& graph_;
  ShapeAnalysis& shapes_;
  MathBuilder math_;
  std::vector<Node*> forward_;
  absl::flat_hash_set<const Value*> varying_;
  absl::flat_hash_map<const Value*, Value*> gradients_;
};

absl::StatusOr<int64_t> Differentiate(std::vector<Parameter>& parameters, Model& model,
                                      PassContext& context) {
  Graph& graph = model.graph();
  Names names(model);
  std::vector<Value*> trained;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_trained) trained.push_back(names.Find(parameter.name));
  }
  Differentiator differentiator(model, context.shapes);
  MILL_RETURN_IF_ERROR(differentiator.Run(trained));
  for (Parameter& parameter : parameters) {
    if (!parameter.is_trained) continue;
    const Value* input = names.Find(parameter.name);
    if (Value* gradient = differentiator.GradientOf(input)) {
      MILL_RETURN_IF_ERROR(names.Give(gradient, parameter.name + kGradientSuffix));
      graph.AddOutput(gradient, *input->declaration());
    } else {
      parameter.is_trained = false;
      context.notes.push_back({.topic = "frozen",
                               .subject = parameter.name,
                               .text = "no gradient reaches it, so it is frozen"});
    }
  }
  if (std::ranges::none_of(parameters, &Parameter::is_trained))
    return ModelError(
        "no gradient reaches a weight that --requires-grad matches; check it and --loss-input");
  return 1;
}

}  // namespace

absl::StatusOr<int> Backward::RankOf(const Value* value) const {
  if (const int rank = m.shapes().Of(value).rank(); rank >= 0) return rank;
  return ModelError("the rank of '", value->name(), "' is not known; give the inputs their shapes ",
                    "with `onnxmill convert --input-shape`");
}

Pass DifferentiatePass(std::vector<Parameter>& parameters) {
  return {"differentiate", "Append the gradients of the loss",
          [&parameters](Model& model, PassContext& context) {
            return Differentiate(parameters, model, context);
          }};
}

}  // namespace onnxmill::internal
