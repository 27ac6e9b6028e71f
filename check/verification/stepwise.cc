#include "check/verification/stepwise.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "check/comparison/compare.h"
#include "check/verification/step_formats.h"
#include "check/verification/watch.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/shape/analysis.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

// The names of the outputs, and of what depends on the inputs. A weight is left out: it keeps its
// name when a Transpose or a scale is folded into it.
absl::flat_hash_set<std::string_view> ActivationNames(const Graph& graph) {
  absl::flat_hash_set<std::string_view> names;
  for (const Value* input : graph.inputs()) {
    if (!input->initializer()) names.insert(input->name());
  }
  for (const Node* node : graph.nodes()) {
    const auto is_named = [&](const Value* value) { return names.contains(value->name()); };
    if (std::ranges::none_of(Dependencies(*node), is_named)) continue;
    for (const Value* output : node->outputs()) names.insert(output->name());
  }
  for (const Value* output : graph.outputs()) names.insert(output->name());
  return names;
}

// The outputs of `candidate`, and the floats of its main graph, that are such activations of
// `reference` too. In running order.
std::vector<Value*> StepResults(const Model& reference, const Model& candidate,
                                ShapeAnalysis& shapes) {
  const absl::flat_hash_set<std::string_view> known = ActivationNames(reference.graph());
  std::vector<Value*> results;
  for (Value* output : candidate.graph().outputs()) {
    if (!output->producer() && known.contains(output->name())) results.push_back(output);
  }
  for (const Node* node : candidate.graph().nodes()) {
    for (Value* value : node->outputs()) {
      const bool is_step = IsFloat(shapes.Of(value).type) && !node->Is("Constant");
      if ((is_step || value->is_graph_output()) && known.contains(value->name()))
        results.push_back(value);
    }
  }
  return results;
}

// Makes the users of `value` read a new input, which `sample` gets `tensor` for.
void FeedInstead(Value& value, const Tensor& tensor, Sample& sample) {
  std::vector<Use> uses = value.uses();
  std::erase_if(uses, [](const Use& use) { return use.node->is_exit(); });
  if (uses.empty()) return;
  Graph& graph = value.graph();
  Value* input = graph.AddInput(graph.model().FreshName("fed"));
  input->set_declaration({Type::OfTensor(tensor.type())});
  for (const Use& use : uses) use.node->SetInput(use.index, input);
  sample.inputs.push_back({input->name(), tensor});
}

absl::StatusOr<bool> AreIdentical(const std::vector<Tensor>& a, const std::vector<Tensor>& b,
                                  Resources& resources) {
  if (a.size() != 1 || b.size() != 1) return false;
  return SameContents(a[0], b[0], resources);
}

absl::StatusOr<std::string> FindWrongStep(const Model& reference, const Model& candidate,
                                          const Sample& sample, const StepLimits& limits,
                                          bool for_gpu, OnnxRuntime& runtime) {
  const std::unique_ptr<Model> steps = Clone(candidate);
  ShapeAnalysis shapes;
  const std::vector<Value*> results = StepResults(reference, *steps, shapes);
  std::vector<std::string> names(results.size());
  std::ranges::transform(results, names.begin(), &Value::name);
  MILL_ASSIGN_OR_RETURN(const Outputs expected, Watch(reference, names, sample, for_gpu, runtime));

  Sample fed = sample;
  for (size_t i = 0; i < results.size(); ++i) {
    if (expected[i].size() != 1) continue;
    const Tensor& tensor = expected[i][0];
    const DataType type = shapes.Of(results[i]).type;
    if (tensor.type() == type) {
      FeedInstead(*results[i], tensor, fed);
    } else if (IsFloat(tensor.type()) && IsFloat(type)) {
      FeedInstead(*results[i], Converted(tensor, type), fed);
    }
  }
  const std::vector<Allowance> of_reference = QuantizationAllowances(reference, names);
  const std::vector<Allowance> of_candidate = QuantizationAllowances(candidate, names);
  MILL_ASSIGN_OR_RETURN(const Outputs actual, Watch(*steps, names, fed, for_gpu, runtime));

  const Padding padding(reference, sample.inputs);
  Resources& resources = runtime.resources();
  for (size_t i = 0; i < names.size(); ++i) {
    // Most steps are the same nodes on the same values.
    MILL_ASSIGN_OR_RETURN(const bool is_same, AreIdentical(expected[i], actual[i], resources));
    if (is_same) continue;
    // Inside a model, a small channel may be all that a cancellation left, as of a shut Gelu.
    const CompareOptions options{.by_parts = results[i]->is_graph_output(),
                                 .resources = &resources};
    MILL_ASSIGN_OR_RETURN(const Difference difference,
                          Compare(expected[i], actual[i], Type(), padding, options));
    Allowance allowance = of_reference[i];
    allowance.Absorb(of_candidate[i]);
    Limits own = limits.plain;
    own.tolerance = std::max(own.tolerance, std::min(allowance.error, limits.quantized.tolerance));
    Log(LogLevel::kDebug,
        absl::StrFormat("the step to '%s' is off by %.3g of %g, at a cosine of %.5f in %d elements",
                        names[i], difference.relative, own.tolerance, difference.cosine,
                        difference.compared));
    std::string objection = own.Objection(difference);
    if (objection.empty() && allowance.error > 0 && difference.absolute > own.absolute_tolerance)
      objection = ObjectToStretch(difference, allowance);
    if (!objection.empty()) return absl::StrCat("tensor '", names[i], "' differs: ", objection);
  }
  return "";
}

}  // namespace

absl::StatusOr<StepVerdict> CompareStepwise(const Model& reference, const Model& candidate,
                                            const Sample& sample, const StepLimits& limits,
                                            bool for_gpu, OnnxRuntime& runtime) {
  absl::StatusOr<std::string> objection =
      FindWrongStep(reference, candidate, sample, limits, for_gpu, runtime);
  if (objection.ok()) return StepVerdict{*std::move(objection)};
  if (!absl::IsFailedPrecondition(objection.status())) return objection.status();
  return StepVerdict{absl::StrCat("they can't be run: ", objection.status().message()), false};
}

}  // namespace onnxmill::internal
