#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/analysis.h"

// The rules behind ShapeAnalysis. A rule states only what holds whenever the node runs without
// error, and must cope with nodes that can't run, as in a branch that is never taken.
namespace onnxmill::internal {

// One node, the facts of its inputs, and those of its outputs for a rule to fill in.
class Inference {
 public:
  Inference(const Node& node, ShapeAnalysis& shapes);

  const Node& node;
  ShapeAnalysis& shapes;
  const int64_t opset;

  const Facts& in(int index) const { return shapes.Of(node.input(index)); }
  // What is written for an output that the node lacks is dropped.
  Facts& out(int index = 0) { return outputs_[std::min(index, node.output_count())]; }

  // A key that no other symbol has.
  uint64_t NewKey() { return CombineKeys(key_, ++keys_used_); }
  Dim UnknownSize() { return Dim::Size(NewKey()); }
  Shape UnknownShape(int64_t rank);
  // `value` if it can't be negative, else an unknown size.
  Dim AsSize(const Dim& value) { return value.lowest() >= 0 ? value : UnknownSize(); }
  // The elements of a vector input, as unknown integers where only their number is known.
  std::optional<std::vector<Dim>> Vector(int index);

 private:
  uint64_t key_;
  uint64_t keys_used_ = 0;
  std::vector<Facts> outputs_;
};

using Rule = void (*)(Inference&);

class RuleTable {
 public:
  void Add(std::initializer_list<std::string_view> op_types, Rule rule) {
    for (const std::string_view op_type : op_types) rules_[op_type] = rule;
  }
  Rule Find(std::string_view op_type) const {
    const auto found = rules_.find(op_type);
    return found == rules_.end() ? nullptr : found->second;
  }

 private:
  absl::flat_hash_map<std::string_view, Rule> rules_;
};

// The rule that follows from the operator's traits, or null. A rule of its own comes first.
Rule RuleForTraits(const Operator& op);
void AddComputeRules(RuleTable& table);
void AddLayoutRules(RuleTable& table);
void AddControlFlowRules(RuleTable& table);
// For ONNX Runtime's domain.
void AddRuntimeRules(RuleTable& table);

// Output 0 has the type and shape of input 0.
void InferLikeInput(Inference& inference);
void InferMatMul(Inference& inference);
// For standard operators without a rule of ours.
void InferWithOnnx(Inference& inference);
// The same, but the sizes stay unknown.
void InferRankWithOnnx(Inference& inference);
// Gives each output that is still untyped the type that the signature fixes, or ties to an input.
void InferTypesFromSignature(Inference& inference);
// Adds the contents of small integer outputs, once their shapes are inferred.
void InferElements(Inference& inference);

Facts FactsOfTensor(const Tensor& tensor);
// Ignores the shape.
Facts FactsOfType(const Type& type);
// For an input of a subgraph. The facts of its owner's inputs are at hand.
Facts FactsOfBodyInput(const Value& input, ShapeAnalysis& shapes);
// Whether the contents of such a tensor are tracked.
bool IsTracked(const Facts& facts);

}  // namespace onnxmill::internal
