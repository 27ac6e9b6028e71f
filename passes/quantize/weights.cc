#include "passes/quantize/weights.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;

// What a node does with an operand, and on which of the operand's axes its channels lie.
struct Role {
  Kind kind = Kind::kOther;
  int channel_axis = 0;
};

Role QuantizedRoleOf(const Use& use, int rank) {
  const Node& node = *use.node;
  if (use.index == 1 && node.IsAnyOf({"Conv", "ConvTranspose"}) && rank > 2) {
    return {Kind::kConvolution, node.Is("Conv") ? 0 : 1};
  }
  if (rank != 2) return {};
  if (use.index == 0 && node.Is("Gather")) {
    const int64_t axis = node.Int("axis", 0);
    return axis == 0 || axis == -2 ? Role{Kind::kLookup, 0} : Role();
  }
  if (use.index != 1) return {};
  if (HasTrait(node, trait::kAttention) && InputName(use) == "weights")
    return {Kind::kAttention, 1};
  if (!HasTrait(node, trait::kMatrixProduct) || node.Int("transBatchA", 0) ||
      node.Int("transBatchB", 0))
    return {};
  // Only an operand that is known to be a matrix can be transposed beforehand.
  const bool reads_matrix = node.Is("Gemm") && node.graph().model().opset() < since::kBatchedGemm;
  if (node.Int("transA", 0) && !reads_matrix) return {};
  return {Kind::kProduct, node.Int("transB", 0) ? 0 : 1};
}

bool IsWeightOfLayer(const Use& use, int rank) {
  const Node& node = *use.node;
  if (node.is_exit()) return false;
  if (HasTrait(node, trait::kProduct | trait::kConvolves)) return use.index <= 1;
  if (HasTrait(node, trait::kRecurrent)) return use.index == 1 || use.index == 2;
  if (node.op_type() == "MoE") return rank == 3;
  // A stack of experts, of which each run picks some.
  const auto multiplies = [](const Use& it) { return HasTrait(*it.node, trait::kProduct); };
  return node.Is("Gather") && use.index == 0 && rank == 3 &&
         std::ranges::any_of(node.output()->uses(), multiplies);
}

Role RoleOf(const Use& use, int rank) {
  const Role role = QuantizedRoleOf(use, rank);
  return role.kind == Kind::kOther && IsWeightOfLayer(use, rank) ? Role{Kind::kLayer} : role;
}

// How a value differs from the initializer that it comes from.
struct View {
  DataType type;
  bool turned = false;
};

// The view that `node` gives of its input, if it only passes the elements on.
std::optional<View> ViewThrough(const Node& node, View view, int rank) {
  if (node.Is("Identity")) return view;
  if (node.Is("Cast")) {
    view.type = CastTarget(node);
    return IsFloat(view.type) ? std::optional(view) : std::nullopt;
  }
  if (!node.Is("Transpose") || rank != 2) return std::nullopt;
  const Dims* permutation = node.Ints("perm");
  view.turned ^= !(permutation && std::ranges::is_sorted(*permutation));
  return view;
}

// A use in the initializer's terms.
struct Reading {
  Node* node;
  Role role;
  DataType type;
};

std::vector<Reading> FindReadings(const Value& initializer) {
  const Tensor& tensor = initializer.initializer()->tensor;
  std::vector<Reading> readings;
  std::vector<std::pair<const Value*, View>> pending = {{&initializer, {tensor.type()}}};
  while (!pending.empty()) {
    const auto [value, view] = pending.back();
    pending.pop_back();
    for (const Use& use : value->uses()) {
      if (const std::optional<View> next = ViewThrough(*use.node, view, tensor.rank())) {
        pending.emplace_back(use.node->output(), *next);
        continue;
      }
      Role role = RoleOf(use, tensor.rank());
      if (view.turned) role.channel_axis = 1 - role.channel_axis;
      readings.push_back({use.node, role, view.type});
    }
  }
  // Ids grow with the nodes' places in the file, whereas the order of uses means nothing.
  std::ranges::stable_sort(readings, {}, [](const Reading& reading) {
    return reading.node->output() ? reading.node->output()->id() : INT64_MAX;
  });
  return readings;
}

std::string RefusalOf(const Value& initializer, const Weight& weight) {
  if (initializer.is_input()) return "it is also an input, which a caller may override";
  if (weight.tensor.type() == DataType::kDouble) return "no quantized operator computes in double";
  if (weight.tensor.element_count() == 0) return "it is empty";
  const auto other = std::ranges::find(weight.uses, Kind::kOther, &WeightUse::kind);
  if (other == weight.uses.end()) return "";
  if (other->node->is_exit()) return "it is an output of a graph";
  return absl::StrCat(Describe(*other->node), " has no quantized form that reads it");
}

Weight Survey(Value& initializer) {
  Weight weight{.name = initializer.name(), .initializer = &initializer};
  const std::vector<Reading> readings = FindReadings(initializer);
  if (readings.empty()) return weight;
  // A lookup copes with either axis, so any other use chooses.
  auto leader = std::ranges::find_if(
      readings, [](const Reading& it) { return it.role.kind != Kind::kLookup; });
  if (leader == readings.end()) leader = readings.begin();
  weight.tensor = Converted(initializer.initializer()->tensor, leader->type);
  weight.channel_axis = leader->role.channel_axis;
  for (const auto& [node, role, type] : readings) {
    weight.uses.push_back({role.kind, node, role.channel_axis != weight.channel_axis});
    if (type != leader->type) weight.refusal = "its uses compute in different types";
  }
  if (weight.refusal.empty()) weight.refusal = RefusalOf(initializer, weight);
  return weight;
}

// The uses of `value`, past nodes that only move or cast its elements.
std::vector<Use> EventualUses(const Value* value) {
  std::vector<Use> found;
  for (std::vector<const Value*> pending = {value}; !pending.empty();) {
    const Value* next = pending.back();
    pending.pop_back();
    for (const Use& use : next->uses()) {
      const bool moves = IsReshaping(*use.node) ||
                         use.node->IsAnyOf({"Cast", "Expand", "Slice", "Tile", "Transpose"});
      moves&& use.index == 0 ? pending.push_back(use.node->output()) : found.push_back(use);
    }
  }
  return found;
}

absl::StatusOr<bool> HoldsFactors(const Weight& table, const Node& lookup, Resources& resources) {
  for (const auto& [node, index] : EventualUses(lookup.output())) {
    const bool is_spread = node->Is("Gather") && node->Int("axis", 0) == -1 && index == 0;
    const bool is_rotary = node->op_type() == "RotaryEmbedding" && index > 0;
    if (node->Is("DequantizeLinear") || is_spread || is_rotary) return true;
    if (!node->Is("Mul") || node->input(1 - index)->constant()) continue;
    // An embedding may be multiplied by a mask, but seldom peaks where sines do.
    MILL_ASSIGN_OR_RETURN(const kernels::Range range, ValueRange(table.tensor, resources));
    if (range.magnitude() > 0.99f && range.magnitude() < 1.5f) return true;
  }
  return false;
}

}  // namespace

bool Weight::Has(Kind kind) const { return std::ranges::count(uses, kind, &WeightUse::kind) > 0; }

bool Weight::IsOnlyLookedUp() const {
  return std::ranges::count(uses, Kind::kLookup, &WeightUse::kind) == std::ssize(uses);
}

bool Weight::HasCrosswiseUse() const { return std::ranges::any_of(uses, &WeightUse::crosswise); }

bool Weight::IsMatrix() const {
  return !Has(Kind::kConvolution) && !Has(Kind::kLayer) && !Has(Kind::kOther);
}

const Value* ActivationOf(const WeightUse& use) {
  const bool multiplies = use.kind == Kind::kProduct || use.kind == Kind::kAttention;
  const Value* input = use.node->input(0);
  if (!multiplies || use.crosswise || use.node->Int("transA", 0)) return nullptr;
  return input->constant() ? nullptr : input;
}

Tensor Weight::Matrix() const { return channel_axis == 1 ? tensor : Transposed(tensor, {1, 0}); }

std::vector<Weight> FindWeights(const Model& model) {
  std::vector<Weight> weights;
  for (const Graph* graph : AllGraphs(model.graph())) {
    for (Value* value : graph->initializers()) {
      const StoredTensor* stored = value->initializer();
      if (!stored || !IsFloat(stored->tensor.type()) || stored->tensor.rank() < 2) continue;
      if (Weight weight = Survey(*value); !weight.uses.empty())
        weights.push_back(std::move(weight));
    }
  }
  return weights;
}

absl::Status JoinTiedWeights(std::vector<Weight>& weights, Resources& resources) {
  std::vector<Weight*> candidates;
  std::vector<Tensor> matrices;
  for (Weight& weight : weights) {
    if (!weight.refusal.empty() || !weight.IsMatrix()) continue;
    candidates.push_back(&weight);
    matrices.push_back(weight.Matrix());
  }
  MILL_ASSIGN_OR_RETURN(const std::vector<size_t> first, FindFirstCopies(matrices, resources));
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (first[i] == i) continue;
    Weight& kept = *candidates[first[i]];
    const Weight copy = std::exchange(*candidates[i], {});
    kept.uses.insert(kept.uses.end(), copy.uses.begin(), copy.uses.end());
  }
  std::erase_if(weights, [](const Weight& weight) { return weight.uses.empty(); });
  return absl::OkStatus();
}

absl::Status RefuseTablesOfFactors(std::vector<Weight>& weights, Resources& resources) {
  for (Weight& weight : weights) {
    if (!weight.refusal.empty() || !weight.IsOnlyLookedUp()) continue;
    if (weight.Matrix().dims()[0] == 1) weight.refusal = "its rows are no longer than their scales";
    for (const WeightUse& use : weight.uses) {
      MILL_ASSIGN_OR_RETURN(const bool factors, HoldsFactors(weight, *use.node, resources));
      if (factors) weight.refusal = "it is a table of scales or of rotary positions";
    }
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
