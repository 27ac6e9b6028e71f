#include "check/verification/stepwise.h"

#include "absl/container/flat_hash_set.h"
#include "check/comparison/compare.h"
#include "check/verification/watch.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {
namespace {

// The outputs of `candidate`, and the floats of its main graph, that `reference` has too. In
// running order.
std::vector<Value*> StepResults(const Model& reference, const Model& candidate,
                                ShapeAnalysis& shapes) {
  absl::flat_hash_set<std::string_view> known;
  for (const Value* value : DefinedValues(reference.graph())) known.insert(value->name());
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
void Feed(Value& value, const Tensor& tensor, Sample& sample) {
  std::vector<Use> uses = value.uses();
  std::erase_if(uses, [](const Use& use) { return use.node->is_exit(); });
  if (uses.empty()) return;
  Graph& graph = value.graph();
  Value* input = graph.AddInput(graph.model().FreshName("fed"));
  input->set_declaration({Type::OfTensor(tensor.type())});
  for (const Use& use : uses) use.node->SetInput(use.index, input);
  sample.inputs.push_back({input->name(), tensor});
}

absl::StatusOr<std::string> FindWrongStep(const Model& reference, const Model& candidate,
                                          const Sample& sample, const Limits& limits, bool for_gpu,
                                          OnnxRuntime& runtime) {
  const std::unique_ptr<Model> steps = Clone(candidate);
  ShapeAnalysis shapes;
  const std::vector<Value*> results = StepResults(reference, *steps, shapes);
  std::vector<std::string> names(results.size());
  std::ranges::transform(results, names.begin(), &Value::name);
  MILL_ASSIGN_OR_RETURN(const Outputs expected, Watch(reference, names, sample, for_gpu, runtime));

  Sample fed = sample;
  for (size_t i = 0; i < results.size(); ++i) {
    if (expected[i].size() == 1 && expected[i][0].type() == shapes.Of(results[i]).type)
      Feed(*results[i], expected[i][0], fed);
  }
  MILL_ASSIGN_OR_RETURN(const Outputs actual, Watch(*steps, names, fed, for_gpu, runtime));

  const Padding padding(reference, sample.inputs);
  for (size_t i = 0; i < names.size(); ++i) {
    MILL_ASSIGN_OR_RETURN(const Difference difference,
                          Compare(expected[i], actual[i], Type(), padding, {.by_parts = true}));
    const std::string objection = limits.Objection(difference);
    if (!objection.empty()) return absl::StrCat("tensor '", names[i], "' differs: ", objection);
  }
  return "";
}

}  // namespace

absl::StatusOr<std::string> CompareStepwise(const Model& reference, const Model& candidate,
                                            const Sample& sample, const Limits& limits,
                                            bool for_gpu, OnnxRuntime& runtime) {
  absl::StatusOr<std::string> objection =
      FindWrongStep(reference, candidate, sample, limits, for_gpu, runtime);
  if (!absl::IsFailedPrecondition(objection.status())) return objection;
  return absl::StrCat("they can't be run: ", objection.status().message());
}

}  // namespace onnxmill::internal
