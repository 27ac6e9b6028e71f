#include "check/verification/reruns.h"

#include <cmath>

#include "check/comparison/numbers.h"
#include "check/comparison/padding.h"
#include "check/running/runnable.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/kernels/hash.h"
#include "toolkit/ops/operators.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/shape/analysis.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using Mode = OnnxRuntime::Mode;

constexpr uint64_t kNudgedRuns = 2;

// 1 plus or minus a step of the type, by chance. A float32 product is usually off by a few steps.
double Nudge(DataType type, uint64_t seed, uint64_t index) {
  const int exponent = type == DataType::kBfloat16  ? -7
                       : type == DataType::kFloat16 ? -10
                       : type == DataType::kFloat   ? -22
                                                    : -51;
  const uint64_t key[] = {seed, index};
  return 1 + std::ldexp(kernels::Hash(key, sizeof key) % 2 == 0 ? 1.0 : -1.0, exponent);
}

// Whole numbers stay, since masks, counts and sizes in floats are exact.
absl::StatusOr<Sample> NudgeInputs(Sample sample, uint64_t seed) {
  for (NamedTensor& input : sample.inputs) {
    const DataType type = input.tensor.type();
    if (!IsFloat(type)) continue;
    MILL_ASSIGN_OR_RETURN(std::vector<double> values, ReadNumbers(input.tensor));
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i] != std::round(values[i])) values[i] *= Nudge(type, seed, i);
    }
    input.tensor = MakeTensor(type, input.tensor.dims(), values);
  }
  return sample;
}

// This reaches a model whose inputs are all integers too.
std::unique_ptr<Model> NudgeProducts(const Model& model) {
  std::unique_ptr<Model> copy = Clone(model);
  Graph& graph = copy->graph();
  const std::vector<Node*> nodes = graph.nodes();
  ShapeAnalysis shapes;
  for (size_t i = 0; i + 1 < nodes.size(); ++i) {
    if (!HasTrait(*nodes[i], trait::kProduct)) continue;
    Value* product = nodes[i]->output();
    const DataType type = shapes.Of(product).type;
    if (!IsFloat(type)) continue;
    const std::vector<Use> uses = product->uses();
    Value* factor =
        graph.AddInitializer(copy->FreshName("nudge"), MakeScalar(type, Nudge(type, 0, i)));
    Value* nudged =
        GraphBuilder(graph, nodes[i + 1]).AddNamed("nudged", {"Mul"}, {product, factor});
    for (const Use& use : uses) {
      if (!use.node->is_exit()) use.node->SetInput(use.index, nudged);
    }
  }
  copy->ir_version = std::max(copy->ir_version, kPlainInitializers);
  return copy;
}

// Raises the weights in each row of a Softmax that has only masked scores. Such a row may come out
// as even weights, zeros or NaN, depending on how its mask is spelled.
std::unique_ptr<Model> DisturbMaskedRows(const Model& model) {
  constexpr double kMaskedScore = -5000;  // The gentlest masks add -10000.
  std::unique_ptr<Model> copy = Clone(model);
  ShapeAnalysis shapes;
  for (Node* node : AllNodes(copy->graph())) {
    if (!node->Is("Softmax") || copy->opset() < since::kNegativeAxes) continue;
    const Facts& scores = shapes.Of(node->input(0));
    const int64_t axis = SoftmaxAxis(*node);
    if (!IsFloat(scores.type) || (axis != -1 && axis != scores.rank() - 1)) continue;
    const std::vector<Use> uses = node->output()->uses();
    GraphBuilder builder(node->graph());
    const auto as_float = [&](Value* it) {
      return AddCast(builder, it, scores.type, DataType::kFloat);
    };
    Value* top = AddWithAxes(builder, copy->opset(), {"ReduceMax"}, as_float(node->input(0)), {-1});
    Value* is_masked = builder.Add({"Less"}, {top, builder.Scalar(DataType::kFloat, kMaskedScore)});
    Value* raised = builder.Add(
        {"Add"}, {node->output(), AddCast(builder, is_masked, DataType::kBool, scores.type)});
    for (const Use& use : uses) {
      if (!use.node->is_exit()) use.node->SetInput(use.index, raised);
    }
  }
  copy->ir_version = std::max(copy->ir_version, kPlainInitializers);
  return copy;
}

absl::StatusOr<Outputs> RunAndKeep(const Runnable& runnable, const Sample& sample,
                                   SpillStore& store) {
  MILL_ASSIGN_OR_RETURN(const auto feeds, FeedsFor(*runnable.model, sample));
  MILL_ASSIGN_OR_RETURN(Outputs outputs, runnable.session->RunAny(feeds));
  MILL_RETURN_IF_ERROR(store.Keep(outputs));
  return outputs;
}

}  // namespace

absl::StatusOr<Reruns> Rerun(const Model& model, const Sample& sample, bool for_gpu,
                             OnnxRuntime& runtime, SpillStore& store) {
  const auto run_once = [&](const Model& variant, Mode mode) -> absl::StatusOr<Outputs> {
    MILL_ASSIGN_OR_RETURN(const Runnable runnable, OpenRunnable(variant, for_gpu, runtime, mode));
    return RunAndKeep(runnable, sample, store);
  };
  Reruns reruns;
  MILL_ASSIGN_OR_RETURN(reruns.plain, run_once(model, Mode::kFilledWithNumbers));
  MILL_ASSIGN_OR_RETURN(reruns.poisoned, run_once(model, Mode::kFilledWithNans));
  reruns.disturbed = reruns.plain;
  if (!Padding(model, sample.inputs).empty()) {
    const std::unique_ptr<Model> disturbed = DisturbMaskedRows(model);
    MILL_RETURN_IF_ERROR(SortNodes(disturbed->graph()));
    MILL_ASSIGN_OR_RETURN(reruns.disturbed, run_once(*disturbed, Mode::kFilledWithNumbers));
  }

  // A model that no longer runs once it is nudged shows no noise.
  const auto run_nudged = [&]() -> absl::Status {
    const std::unique_ptr<Model> nudged = NudgeProducts(model);
    MILL_ASSIGN_OR_RETURN(const Runnable runnable,
                          OpenRunnable(*nudged, for_gpu, runtime, Mode::kFilledWithNumbers));
    for (uint64_t seed = 1; seed <= kNudgedRuns; ++seed) {
      MILL_ASSIGN_OR_RETURN(const Sample moved, NudgeInputs(sample, seed));
      MILL_ASSIGN_OR_RETURN(Outputs outputs, RunAndKeep(runnable, moved, store));
      reruns.nudged.push_back(std::move(outputs));
    }
    return absl::OkStatus();
  };
  if (absl::Status status = run_nudged(); !status.ok() && !absl::IsFailedPrecondition(status))
    return status;
  return reruns;
}

}  // namespace onnxmill::internal
