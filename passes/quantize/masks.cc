#include "passes/quantize/masks.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "passes/quantize/activations.h"
#include "passes/quantize/constant_codes.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/contents.h"

namespace onnxmill::internal {
namespace {

// No score is this large, and a mask's constant is larger.
constexpr float kLeastMask = 5e3;
// A key that scores this much less than another has a ten-millionth of its weight.
constexpr float kHidingGap = 16;
// For scores beyond those of the samples.
constexpr float kMargin = 1.25;
constexpr double kMostError = 1e-3;

// Whether a huge element of the input goes on as a huge element, or not at all.
bool CarriesMask(const Node& node) {
  return HasTrait(node, trait::kRearranges) ||
         node.IsAnyOf({"Add", "Clip", "Concat", "Div", "Max", "Min", "Mul", "Neg", "Sub", "Sum",
                       "Trilu", "Where"});
}

bool IsSoftmax(const Node& node) { return node.IsAnyOf({"LogSoftmax", "Softmax"}); }

// The nodes whose results reach nothing but a Softmax or a test for 0, by way of others like them.
absl::flat_hash_set<const Node*> FindNodesBeforeSoftmax(const Graph& graph) {
  absl::flat_hash_set<const Node*> found;
  const auto leads_there = [&](const Use& use) {
    const bool tests_for_zero = CastTarget(*use.node) == DataType::kBool;
    return IsSoftmax(*use.node) || tests_for_zero || found.contains(use.node);
  };
  const std::vector<Node*> nodes = graph.nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    if (CarriesMask(*node) && std::ranges::all_of(node->outputs(), [&](const Value* it) {
          return std::ranges::all_of(it->uses(), leads_there);
        }))
      found.insert(node);
  }
  return found;
}

struct Masks {
  std::vector<Use> constants;
  std::vector<Value*> inputs;        // Of the model.
  std::vector<const Value*> scores;  // The inputs of the Softmax nodes that those reach.
};

absl::StatusOr<std::vector<Value*>> FindMaskInputs(
    const Model& model, const absl::flat_hash_set<const Node*>& candidates, PassContext& context) {
  std::vector<Value*> inputs = model.graph().inputs();
  std::erase_if(inputs, [&](const Value* it) {
    return context.shapes.Of(it).type != DataType::kFloat || it->uses().empty() ||
           std::ranges::any_of(it->uses(),
                               [&](const Use& use) { return !candidates.contains(use.node); });
  });
  if (inputs.empty()) return inputs;
  absl::flat_hash_set<const Value*> hiding;
  MILL_RETURN_IF_ERROR(context.calibration->Observe(
      model, {inputs.begin(), inputs.end()}, [&](int64_t, size_t i, const Tensor& it) {
        return ForEachRunOfFloats(it, [&](std::span<const float> run) {
          if (std::ranges::any_of(run, [](float x) { return x <= -kLeastMask; }))
            hiding.insert(inputs[i]);
        });
      }));
  std::erase_if(inputs, [&](const Value* it) { return !hiding.contains(it); });
  return inputs;
}

absl::StatusOr<Masks> FindMasks(const Model& model, PassContext& context) {
  const Graph& graph = model.graph();
  const absl::flat_hash_set<const Node*> candidates = FindNodesBeforeSoftmax(graph);
  absl::flat_hash_set<const Node*> masked;
  Masks masks;
  MILL_ASSIGN_OR_RETURN(masks.inputs, FindMaskInputs(model, candidates, context));
  for (const Value* input : masks.inputs) {
    for (const Use& use : input->uses()) masked.insert(use.node);
  }
  for (Node* node : graph.nodes()) {
    if (IsSoftmax(*node) && masked.contains(node->input(0)->producer()))
      masks.scores.push_back(node->input(0));
    for (int i = 0; candidates.contains(node) && i < node->input_count(); ++i) {
      const Value* input = node->input(i);
      if (input && masked.contains(input->producer())) masked.insert(node);
      if (!input || !input->constant() || input->constant()->type() != DataType::kFloat) continue;
      MILL_ASSIGN_OR_RETURN(const kernels::Range range,
                            ValueRange(*input->constant(), context.resources));
      if (!range.has_non_finite && range.magnitude() < kLeastMask) continue;
      masks.constants.push_back({node, i});
      masked.insert(node);
    }
  }
  return masks;
}

// Gives each use the value beside it, and leaves in its place the one that the use had.
void Exchange(const std::vector<Use>& uses, std::vector<Value*>& values) {
  for (size_t i = 0; i < uses.size(); ++i) {
    const auto [node, index] = uses[i];
    node->SetInput(index, std::exchange(values[i], node->input(index)));
  }
}

// Undoes its work if the outputs change: then a constant was no mask, but something like a
// temperature.
absl::StatusOr<bool> TryLimit(float limit, const Masks& masks, Model& model,
                              RecordedOutputs& before) {
  Graph& graph = model.graph();
  ConstantPool pool;
  GraphBuilder builder(graph, graph.nodes().front(), "", &pool);
  std::vector<Use> uses = masks.constants;
  std::vector<Value*> others;
  for (const auto& [node, index] : uses) {
    const Value& old = *node->input(index);
    others.push_back(builder.Constant(Limited(*old.constant(), limit), old.name()));
  }
  for (Value* input : masks.inputs) {
    uses.insert(uses.end(), input->uses().begin(), input->uses().end());
    others.resize(uses.size(),
                  builder.Add({"Max"}, {input, builder.Scalar(DataType::kFloat, -limit)}));
  }
  Exchange(uses, others);
  MILL_ASSIGN_OR_RETURN(const double error, before.WorstError(model));
  const bool is_harmless = error <= kMostError;
  if (!is_harmless) Exchange(uses, others);
  for (Value* unused : others) {
    if (!unused->erased()) EraseIfUnused(unused);
  }
  return is_harmless;
}

}  // namespace

absl::StatusOr<ScoreFloors> NarrowMasks(Model& model, PassContext& context) {
  MILL_ASSIGN_OR_RETURN(const Masks masks, FindMasks(model, context));
  ScoreFloors floors;
  if (masks.scores.empty()) return floors;
  std::vector<std::pair<float, float>> seen(masks.scores.size());
  MILL_RETURN_IF_ERROR(
      context.calibration->Observe(model, masks.scores, [&](int64_t, size_t i, const Tensor& it) {
        return ForEachRunOfFloats(it, [&](std::span<const float> run) {
          for (const float score : run) {
            if (score > -kLeastMask)
              seen[i] = {std::min(seen[i].first, score), std::max(seen[i].second, score)};
          }
        });
      }));
  float span = 0;
  for (size_t i = 0; i < seen.size(); ++i) {
    span = std::max(span, seen[i].second - seen[i].first);
    floors[masks.scores[i]->name()] = seen[i].first - kHidingGap;
  }
  MILL_ASSIGN_OR_RETURN(const auto before,
                        context.calibration->Record(model, context.calibration->all_samples()));
  // A mask that is scaled down along with the scores must start out larger.
  for (const float factor : {1.0f, 4.0f, 16.0f}) {
    const float limit = factor * (kMargin * span + kHidingGap);
    MILL_ASSIGN_OR_RETURN(const bool is_harmless, TryLimit(limit, masks, model, *before));
    if (!is_harmless) continue;
    for (const Value* input : masks.inputs) floors[input->name()] = -limit;
    context.notes.push_back({.topic = "masks narrowed",
                             .text = absl::StrCat("a hidden score is lowered by ", limit),
                             .number = limit});
    return floors;
  }
  return ScoreFloors();
}

absl::Status LoosenTestsForZero(Model& model, float least_width, PassContext& context) {
  std::vector<Node*> casts;
  std::vector<const Value*> tested;
  for (Node* node : model.graph().nodes()) {
    if (!node->Is("Cast") || context.shapes.Of(node->output()).type != DataType::kBool ||
        context.shapes.Of(node->input(0)).type != DataType::kFloat || !node->input(0)->producer())
      continue;
    casts.push_back(node);
    tested.push_back(node->input(0));
  }
  if (casts.empty()) return absl::OkStatus();
  std::vector<float> least(casts.size(), INFINITY);
  MILL_RETURN_IF_ERROR(
      context.calibration->Observe(model, tested, [&](int64_t, size_t i, const Tensor& it) {
        return ForEachRunOfFloats(it, [&](std::span<const float> run) {
          for (const float value : run)
            least[i] = value == 0 ? least[i] : std::min(least[i], std::abs(value));
        });
      }));
  for (size_t i = 0; i < casts.size(); ++i) {
    if (!std::isfinite(least[i])) least[i] = least_width;
    GraphBuilder builder(model.graph(), casts[i], casts[i]->name() + "/");
    Value* size = builder.Add({"Abs"}, {casts[i]->input(0)});
    ReplaceValue(casts[i]->output(),
                 builder.Add({"Greater"}, {size, builder.Scalar(DataType::kFloat, least[i] / 2)}));
    EraseIfUnused(casts[i]->output());
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
