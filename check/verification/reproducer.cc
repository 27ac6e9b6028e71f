#include "check/verification/reproducer.h"

#include <set>

#include "absl/container/flat_hash_set.h"
#include "check/verification/verifier.h"
#include "io/save.h"
#include "io/text.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {
namespace {

// Larger models are written as text, without their weights.
constexpr int64_t kMaxWeightBytes = 512 << 20;

Value* FindValue(const Graph& graph, const std::string& name) {
  const std::vector<Value*> values = DefinedValues(graph);
  const auto found = std::ranges::find(values, name, &Value::name);
  return found == values.end() ? nullptr : *found;
}

// What the diverging tensor depends on, back to the agreed ones. Those are added to `cuts`.
absl::flat_hash_set<const Value*> Trace(const Graph& graph, const Divergence& divergence,
                                        std::set<std::string>& cuts) {
  absl::flat_hash_set<const Value*> needed;
  std::vector<const Value*> pending = {FindValue(graph, divergence.main_tensor)};
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (divergence.agreed.contains(value->name()) && !value->constant()) {
      cuts.insert(value->name());
    } else if (needed.insert(value).second && value->producer()) {
      for (const Value* input : Dependencies(*value->producer())) pending.push_back(input);
    }
  }
  return needed;
}

std::unique_ptr<Model> CutOut(const Model& model, const Divergence& divergence,
                              const std::set<std::string>& cuts) {
  std::unique_ptr<Model> part = Clone(model);
  Graph& graph = part->graph();
  std::set<std::string> own_cuts;
  const absl::flat_hash_set<const Value*> needed = Trace(graph, divergence, own_cuts);
  Value* result = FindValue(graph, divergence.main_tensor);
  const Type result_type = ShapeAnalysis().Of(result).ToType();
  graph.ClearOutputs();
  graph.AddOutput(result, {result_type});

  // Both parts get all the cuts as inputs, so that they have one interface.
  std::vector<Value*> inputs;
  for (const std::string& name : cuts) {
    Value* old = FindValue(graph, name);
    if (old) old->set_name(part->FreshName(name));
    Value* input = inputs.emplace_back(graph.AddInput(name));
    const Tensor& tensor = divergence.agreed.at(name);
    const bool is_typed = old && old->is_input() && old->declaration();
    input->set_declaration({Type::OfTensor(
        is_typed ? old->declaration()->type.element : tensor.type(), tensor.dims())});
    while (old && !old->uses().empty()) {
      const Use use = old->uses().back();
      use.node->SetInput(use.index, input);
    }
  }
  const auto is_needed = [&](const Value* value) { return needed.contains(value); };
  for (Node* node : graph.nodes() | std::views::reverse) {
    if (std::ranges::none_of(node->outputs(), is_needed)) graph.EraseNode(node);
  }
  graph.SetInputs(std::move(inputs));
  for (Value* initializer : graph.initializers()) {
    if (initializer->uses().empty()) graph.EraseInitializer(initializer);
  }
  graph.stray_declarations.clear();
  part->ir_version = std::max(part->ir_version, kPlainInitializers);
  return part;
}

absl::Status WriteModel(const Model& model, const std::string& stem, Resources& resources) {
  const absl::StatusOr<SaveResult> plan =
      SaveModel(model, stem + ".onnx", {.dry_run = true}, resources);
  MILL_RETURN_IF_ERROR(plan.status());
  if (plan->total_bytes() <= kMaxWeightBytes)
    return SaveModel(model, stem + ".onnx", {}, resources).status();
  MILL_RETURN_IF_ERROR(RealFileSystem().Remove(stem + ".onnx"));
  MILL_ASSIGN_OR_RETURN(const std::string text, ModelToText(model, /*with_weights=*/false));
  return WriteSmallFile(stem + "-without-weights.txt", text);
}

std::string Readme(const WrongStep& step) {
  const std::string pass = Printable(step.blame.pass);
  return absl::StrCat(
      "The pass '", pass, "' turned before.onnx into after.onnx.\n", "In the whole model, ",
      Printable(step.blame.reason), ".\n\n", "To see the difference:\n",
      "  onnxmill verify before.onnx after.onnx --data . --tolerance ", step.tolerance, "\n",
      "To run the pass again, with the other options of the run that failed:\n",
      "  onnxmill convert before.onnx -o again.onnx --passes ", pass, "\n");
}

// Whether `verify` would fail as the README says.
absl::StatusOr<bool> ShowsMismatch(const Model& before, const Model& after, const Sample& sample,
                                   const WrongStep& step, OnnxRuntime& runtime) {
  const Verifier::Setup setup{
      .options = {.tolerance = step.tolerance}, .for_gpu = step.for_gpu, .sample = &sample};
  MILL_ASSIGN_OR_RETURN(const auto verifier, Verifier::Make(before, after, setup, runtime));
  MILL_ASSIGN_OR_RETURN(const Verification verification,
                        verifier->Judge({after, "", /*check_load=*/false}));
  return verification.verdict == Verdict::kMismatch;
}

absl::Status WriteFolder(const Model& before, const Model& after, const Sample& sample,
                         const WrongStep& step, const std::string& folder, Resources& resources) {
  const std::string data = JoinPath(folder, "test_data_set_0");
  if (FindFile(data)) MILL_RETURN_IF_ERROR(RemoveTree(data));
  MILL_RETURN_IF_ERROR(WriteSample(sample, data));
  MILL_RETURN_IF_ERROR(WriteModel(before, JoinPath(folder, "before"), resources));
  MILL_RETURN_IF_ERROR(WriteModel(after, JoinPath(folder, "after"), resources));
  return WriteSmallFile(JoinPath(folder, "README.txt"), Readme(step));
}

}  // namespace

absl::Status WriteReproducer(const WrongStep& step, const std::string& folder,
                             OnnxRuntime& runtime) {
  if (!step.divergence.main_tensor.empty()) {
    std::set<std::string> cuts;
    Trace(step.before.graph(), step.divergence, cuts);
    Trace(step.after.graph(), step.divergence, cuts);
    const std::unique_ptr<Model> before = CutOut(step.before, step.divergence, cuts);
    const std::unique_ptr<Model> after = CutOut(step.after, step.divergence, cuts);
    Sample sample{.label = step.sample.label};
    for (const std::string& name : cuts)
      sample.inputs.push_back({name, step.divergence.agreed.at(name)});
    MILL_ASSIGN_OR_RETURN(const bool shows, ShowsMismatch(*before, *after, sample, step, runtime));
    if (shows) return WriteFolder(*before, *after, sample, step, folder, runtime.resources());
  }
  if (step.has_failed_on_sample) {
    MILL_ASSIGN_OR_RETURN(const bool shows,
                          ShowsMismatch(step.before, step.after, step.sample, step, runtime));
    if (!shows) {
      return ModelError(
          "the pass stays within the tolerance by itself, and exceeds it only with earlier ones");
    }
  }
  return WriteFolder(step.before, step.after, step.sample, step, folder, runtime.resources());
}

}  // namespace onnxmill::internal
