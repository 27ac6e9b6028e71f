#include "check/samples/input_uses.h"

#include <algorithm>
#include <set>

#include "toolkit/ops/operators.h"

namespace onnxmill::internal {
namespace {

// A value that holds the input's elements, and whether it still has the input's axes.
using Carrier = std::pair<const Value*, bool>;

bool AddsToScores(const Use& use) {
  constexpr int kMaxSteps = 6;
  if (IsAttentionMask(use)) return true;
  const Node* later = use.node->IsAnyOf({"Add", "Sum"}) ? use.node : nullptr;
  for (int step = 0; later && step < kMaxSteps; ++step) {
    if (later->Is("Softmax")) return true;
    if (!later->IsAnyOf({"Add", "Cast", "Max", "Reshape", "Sum", "Where"})) break;
    const auto& uses = later->output()->uses();
    const auto next =
        std::ranges::find_if(uses, [](const Use& it) { return !it.node->Is("Shape"); });
    later = next == uses.end() ? nullptr : next->node;
  }
  return false;
}

class Tracer {
 public:
  explicit Tracer(ShapeAnalysis& shapes) : shapes_(shapes) {}

  InputDemands Trace(const Value& input) && {
    Reach(&input, true);
    while (!pending_.empty()) {
      const auto [value, has_axes] = pending_.back();
      pending_.pop_back();
      for (const Use& use : value->uses()) {
        if (use.node->is_exit()) continue;
        NoteTable(*use.node, use.index);
        if (has_axes && use.index == 0) NoteSizes(*use.node);
        demands_.is_added_to_scores |= AddsToScores(use);
        demands_.is_divisor |= use.node->Is(use.index == 0 ? "Reciprocal" : "Div");
        Follow(*use.node, use.index, has_axes);
      }
    }
    return std::move(demands_);
  }

 private:
  void Reach(const Value* value, bool has_axes) {
    if (value && seen_.emplace(value, has_axes).second) pending_.emplace_back(value, has_axes);
  }

  // 0 if it is not known.
  int64_t SizeOf(const Value* value, int64_t axis) {
    while (value && arguments_.contains(value)) value = arguments_[value];
    if (!value || !value->graph().model().graph().Encloses(value->graph())) return 0;
    const Facts& facts = shapes_.Of(value);
    if (axis >= facts.rank() || axis < -facts.rank() || facts.rank() <= 0) return 0;
    return facts.dim(axis).constant().value_or(0);
  }

  void NoteTable(const Node& node, int index) {
    int64_t size = 0;
    if (index == 1 && node.IsAnyOf({"Gather", "GatherElements", "ScatterElements"})) {
      size = SizeOf(node.input(0), node.Int("axis", 0));
    } else if (index == 1 && node.op_type() == "GatherBlockQuantized") {
      size = SizeOf(node.input(0), node.Int("gather_axis", 0));
    } else if (index == 1 && node.op_type().ends_with("Loss")) {
      size = SizeOf(node.input(0), 1);
    } else if (index <= 1 && node.op_type().ends_with("EmbedLayerNormalization")) {
      size = SizeOf(node.input(index == 0 ? 2 : 4), 0);
    }
    if (size > 0 && (demands_.table_size == 0 || size < demands_.table_size))
      demands_.table_size = size;
  }

  void NoteSizes(const Node& node) {
    const auto demand = [&](int axis, int64_t size) {
      if (size > 0) demands_.sizes[axis] = size;
    };
    if (HasTrait(node, trait::kConvolves)) {
      demands_.is_convolved = true;
      demand(1, node.Is("ConvTranspose") ? SizeOf(node.input(1), 0)
                                         : SizeOf(node.input(1), 1) * node.Int("group", 1));
    } else if (node.IsAnyOf({"MatMul", "MatMulInteger"})) {
      demand(-1, SizeOf(node.input(1), -2));
    } else if (node.Is("Gemm")) {
      demand(node.Int("transA", 0) ? -2 : -1, SizeOf(node.input(1), node.Int("transB", 0) ? 1 : 0));
    } else if (node.IsAnyOf({"BatchNormalization", "InstanceNormalization"})) {
      demand(1, SizeOf(node.input(1), 0));
    } else if (HasTrait(node, trait::kRecurrent)) {
      demand(-1, SizeOf(node.input(1), 2));
    }
  }

  void Follow(const Node& node, int index, bool has_axes) {
    if (index == 0 && node.IsAnyOf({"Identity", "Cast", "CastLike", "QuantizeLinear",
                                    "DequantizeLinear", "DynamicQuantizeLinear"})) {
      Reach(node.output(), has_axes);
    } else if (node.Is("Concat") || (index > 0 && node.Is("Where")) ||
               (index == 0 && (HasTrait(node, trait::kRearranges) || node.Is("Pad")))) {
      for (const Value* output : node.outputs()) Reach(output, false);
    } else if (!node.is_standard()) {
      EnterFunction(node, index, has_axes);
    }
  }

  // The first call stands for all.
  void EnterFunction(const Node& call, int index, bool has_axes) {
    for (const Function& function : call.graph().model().functions) {
      const std::vector<Value*>& parameters = function.body->inputs();
      if (function.name != call.op_type() || function.domain != call.domain() ||
          function.overload != call.operation().overload || index >= std::ssize(parameters) ||
          function.body->Encloses(call.graph()))
        continue;
      for (int i = 0; i < std::ssize(parameters); ++i)
        arguments_.emplace(parameters[i], call.input(i));
      Reach(parameters[index], has_axes);
    }
  }

  ShapeAnalysis& shapes_;
  InputDemands demands_;
  std::vector<Carrier> pending_;
  std::set<Carrier> seen_;
  std::map<const Value*, const Value*> arguments_;  // By a function's parameter.
};

}  // namespace

InputDemands TraceInput(const Value& input, ShapeAnalysis& shapes) {
  return Tracer(shapes).Trace(input);
}

}  // namespace onnxmill::internal
