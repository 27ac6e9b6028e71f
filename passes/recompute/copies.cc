#include "passes/recompute/copies.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {
namespace {

class Copier {
 public:
  Copier(const Step& step, const NodeSet& plan, ShapeAnalysis& shapes)
      : step_(step), plan_(plan), shapes_(shapes) {}

  Copies Run() && {
    for (Node* reader : step_.backward()) {
      const std::vector<const Node*> missing = FindMissing(*reader);
      GraphBuilder builder(step_.graph(), reader, "recompute/", &constants_);
      if (!missing.empty()) OpenGate(*reader, builder);
      for (const Node* node : missing) Repeat(*node, builder);
      for (int i = 0; i < reader->input_count(); ++i)
        reader->SetInput(i, Current(reader->input(i), builder));
      for (Value* output : reader->outputs()) made_.push_back(output);
    }
    return std::move(copies_);
  }

 private:
  bool IsPlanned(const Value* value) const {
    return step_.IsActivation(value) && plan_.contains(value->producer()) &&
           (value->output_index() == 0 || !value->producer()->Is("BatchNormalization"));
  }

  // The nodes to repeat before `reader` can run, in running order.
  std::vector<const Node*> FindMissing(const Node& reader) {
    std::vector<const Node*> missing;
    const auto want = [&](const Node& node) {
      for (const Value* input : node.inputs()) {
        if (IsPlanned(input) && repeated_.insert(input->producer()).second)
          missing.push_back(input->producer());
      }
    };
    want(reader);
    for (size_t i = 0; i < missing.size(); ++i)
      want(*missing[i]);  // NOLINT(modernize-loop-convert): it grows.
    std::ranges::sort(missing, {}, [&](const Node* it) { return step_.PlaceOf(it); });
    return missing;
  }

  // Waits for the values that were made since the last gate and are still needed. Those include the
  // gradients of weights, which a runtime would else leave to the end, with all that they read.
  void OpenGate(const Node& reader, GraphBuilder& builder) {
    const auto comes_later = [&](const Use& use) {
      return use.node->is_exit() || step_.PlaceOf(use.node) >= step_.PlaceOf(&reader);
    };
    std::vector<Value*> elements;
    for (Value* value : std::exchange(made_, {})) {
      const bool is_worth_waiting = value->is_graph_output() || IsFloat(shapes_.Of(value).type);
      if (!is_worth_waiting || std::ranges::none_of(value->uses(), comes_later)) continue;
      Value* flat = builder.Add({"Reshape"}, {value, builder.Ints({-1})});
      Value* first = builder.Add({"Slice"}, {flat, builder.Ints({0}), builder.Ints({1})});
      elements.push_back(builder.Add({"Cast", {{"to", DataType::kFloat}}}, {first}));
    }
    if (elements.empty() && zero_) return;
    // A gate comes after the one before it, and the first after the loss.
    Value* earlier = zero_ ? zero_ : step_.graph().outputs()[0];
    elements.push_back(builder.Add(
        {"Reshape"},
        {builder.Add({"Cast", {{"to", DataType::kFloat}}}, {earlier}), builder.Ints({-1})}));
    Value* all = builder.Add({"Concat", {{"axis", 0}}}, elements);
    Value* never =
        builder.Add({"Cast", {{"to", DataType::kInt64}}}, {builder.Add({"Less"}, {all, all})});
    zero_ = builder.Add({"ReduceSum"}, {never});
  }

  // What the backward pass is to read for a value. Even a kept activation goes through a gate, or
  // what is computed from it alone would run early.
  Value* Current(Value* value, GraphBuilder& builder) {
    if (const auto found = current_.find(value); found != current_.end()) return found->second;
    if (!zero_ || !step_.IsActivation(value)) return value;
    return Note(*value, Gated(value, builder));
  }

  Value* Gated(Value* value, GraphBuilder& builder) {
    Value* shape = builder.Add({"Add"}, {builder.Add({"Shape"}, {value}), zero_});
    return builder.Add({"Reshape", {{"allowzero", 1}}}, {value, shape});
  }

  Value* Note(const Value& original, Value* copy) {
    copies_.values.push_back({copy, &original});
    return current_[&original] = copy;
  }

  void Repeat(const Node& node, GraphBuilder& builder) {
    std::vector<Value*> inputs = node.inputs();
    // A first layer reads no activation, and must wait all the same.
    if (std::ranges::none_of(inputs, [&](const Value* it) { return step_.IsActivation(it); })) {
      inputs[0] = Gated(inputs[0], builder);
      copies_.values.push_back({inputs[0], node.input(0)});
    }
    for (Value*& input : inputs) input = Current(input, builder);
    if (node.Is("Dropout") && IsRandom(node)) {
      copies_.nodes.push_back(Note(*node.output(), Drop(node, inputs, builder))->producer());
      return;
    }
    // In training, the runtime writes the new statistics over those that the node reads.
    if (node.Is("BatchNormalization") && node.output_count() > 1) {
      for (const int i : {3, 4}) inputs[i] = builder.Add({"Add"}, {inputs[i], inputs[i]});
    }
    std::vector<bool> outputs(node.output_count());
    for (int i = 0; i < node.output_count(); ++i) outputs[i] = node.output(i) != nullptr;
    Node* copy = builder.AddNode(node.operation(), inputs, outputs);
    copies_.nodes.push_back(copy);
    for (const Value* output : node.outputs()) {
      if (IsPlanned(output)) Note(*output, copy->output(output->output_index()));
    }
  }

  Value* Drop(const Node& dropout, const std::vector<Value*>& inputs, GraphBuilder& builder) {
    const DataType type = shapes_.Of(dropout.output()).type;
    const auto number = [&](Value* it) { return builder.Add({"Cast", {{"to", type}}}, {it}); };
    Value* ratio = builder.Add(
        {"Mul"}, {inputs[1] ? number(inputs[1]) : builder.Scalar(type, 0.5), number(inputs[2])});
    Value* scaled =
        builder.Add({"Div"}, {inputs[0], builder.Add({"Sub"}, {builder.Scalar(type, 1), ratio})});
    return builder.Add({"Where"}, {dropout.output(1), scaled, builder.Scalar(type, 0)});
  }

  const Step& step_;
  const NodeSet& plan_;
  ShapeAnalysis& shapes_;
  ConstantPool constants_;
  NodeSet repeated_;
  absl::flat_hash_map<const Value*, Value*> current_;
  std::vector<Value*> made_;  // By the backward pass, since the last gate.
  Value* zero_ = nullptr;     // Of the last gate.
  Copies copies_;
};

}  // namespace

Copies AddCopies(const Step& step, const NodeSet& plan, ShapeAnalysis& shapes) {
  return Copier(step, plan, shapes).Run();
}

}  // namespace onnxmill::internal
