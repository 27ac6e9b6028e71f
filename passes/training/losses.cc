#include "passes/training/losses.h"

#include <algorithm>
#include <tuple>

#include "passes/edit/lookup.h"
#include "passes/training/ignored_labels.h"
#include "passes/training/math_builder.h"
#include "passes/training/names.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

Value* Total(MathBuilder& m, Value* terms) {
  return m.Add({"ReduceSum", {{"keepdims", 0}}}, {terms});
}
Value* MeanOfTerms(MathBuilder& m, Value* terms) {
  return m.Add({"ReduceMean", {{"keepdims", 0}}}, {terms});
}

// The classes lie along the last axis, whatever the rank.
Value* CrossEntropy(MathBuilder& m, Value* logits, Value* labels) {
  Value* classes = m.Add({"Unsqueeze"}, {labels, m.Ints({-1})});
  Value* counts = m.Add({"Not"}, {m.Add({"Equal"}, {classes, m.Int(kIgnoredLabel)})});
  // Any other negative label would count from the end; out of range, it fails the run.
  Value* indices =
      m.Add({"Where"}, {m.Add({"Less"}, {classes, m.Int(0)}), m.SizeAlong(logits, -1), classes});
  Value* picked =
      m.Add({"GatherElements", {{"axis", -1}}},
            {m.Add({"LogSoftmax"}, {logits}), m.Add({"Where"}, {counts, indices, m.Int(0)})});
  Value* count = m.Add({"Max"}, {Total(m, m.AsNumber(counts)), m.Number(1)});
  return m.Div(m.Add({"Neg"}, {Total(m, m.Masked(counts, picked))}), count);
}

// The target itself, in a run where it has the expected shape. In any other, the node that is named
// after the problem looks past the end of a list, and so fails.
Value* CheckShape(MathBuilder& m, Value* target, DataType type, Value* expected) {
  const auto with_rank = [&](Value* shape) { return m.Concat({shape, m.ShapeOf(shape)}); };
  Value* agree = m.Add({"Equal"}, {with_rank(m.ShapeOf(target)), with_rank(expected)});
  Value* misses = Total(m, m.Add({"Cast", {{"to", DataType::kInt64}}}, {m.Add({"Not"}, {agree})}));
  Value* zero = m.AddNamed("the_target_does_not_have_the_shape_of_the_prediction", {"Gather"},
                           {m.Constant(MakeTensor(type, {1}, {0})), misses});
  return m.Reshape(m.Plus(target, zero), expected);
}

Value* EmitCrossEntropy(MathBuilder& m, const PerTokenTail& tail, Value* logits, Value* labels,
                        bool is_float) {
  Value* tokens = tail.empty() ? logits : tail.first_input();
  labels = CheckShape(m, labels, DataType::kInt64, m.ShapeOf(tokens, 0, -1));
  if (!tail.empty()) std::tie(logits, labels) = tail.RebuildForLabelled(labels, m);
  return CrossEntropy(m, is_float ? logits : m.AsNumber(logits), labels);
}

Value* EmitLoss(MathBuilder& m, Loss loss, Value* x, Value* target) {
  target = CheckShape(m, target, DataType::kFloat, m.ShapeOf(x));
  if (loss == Loss::kBceWithLogits)
    return MeanOfTerms(m, m.Sub(m.Add({"Softplus"}, {x}), m.Mul(x, target)));
  Value* difference = m.Sub(x, target);
  return MeanOfTerms(
      m, loss == Loss::kL1 ? m.Add({"Abs"}, {difference}) : m.Mul(difference, difference));
}

// What is proven of an output's type, completed by what the model declares.
Type TypeOfOutput(const Graph& graph, const Value& output, ShapeAnalysis& shapes) {
  const auto index = std::ranges::find(graph.outputs(), &output) - graph.outputs().begin();
  const Type& declared = graph.output_declaration(static_cast<int>(index)).type;
  const Type proven = shapes.Of(&output).ToType();
  return proven.shape || declared.kind == Type::Kind::kUnknown ? proven : declared;
}

absl::StatusOr<Type> TargetType(Loss loss, const std::string& name, const Type& prediction) {
  if (prediction.kind != Type::Kind::kTensor || !IsFloat(prediction.element)) {
    return ModelError("the loss needs a float tensor, but '", name, "' is ", Describe(prediction),
                      "; name another with --loss-input");
  }
  Type type = Type::OfTensor(loss == Loss::kCrossEntropy ? DataType::kInt64 : DataType::kFloat);
  type.shape = prediction.shape;
  if (loss != Loss::kCrossEntropy || !type.shape) return type;
  if (type.shape->empty())
    return ModelError("cross-entropy needs an axis of classes, but '", name, "' is a scalar");
  type.shape->pop_back();
  return type;
}

absl::StatusOr<int64_t> KeepInputs(const TrainingOptions& options, Model& model) {
  Graph& graph = model.graph();
  MILL_ASSIGN_OR_RETURN(auto values, FindValues(model, options.extra_outputs, "--extra-output"));
  if (!options.loss_input.empty()) {
    MILL_ASSIGN_OR_RETURN(const auto found,
                          FindValues(model, {options.loss_input}, "--loss-input"));
    values.push_back(found[0]);
  }
  for (Value* value : values) {
    if (!value->is_graph_output())
      graph.AddOutput(value, value->declaration() ? *value->declaration() : Declaration());
  }
  if (graph.outputs().empty())
    return ModelError("it has no output; name a value with --loss-input");
  return std::ssize(values);
}

absl::StatusOr<int64_t> AddLoss(const TrainingOptions& options, size_t user_inputs,
                                bool skips_ignored, Model& model, PassContext& context) {
  ShapeAnalysis& shapes = context.shapes;
  Graph& graph = model.graph();
  Names names(model);
  Value* prediction =
      options.loss_input.empty() ? graph.outputs()[0] : names.Find(options.loss_input);
  const Type type = TypeOfOutput(graph, *prediction, shapes);
  MILL_ASSIGN_OR_RETURN(Type target_type, TargetType(*options.loss, prediction->name(), type));
  std::vector<std::pair<Value*, Type>> outputs(1);
  for (const std::string& name : options.extra_outputs)
    outputs.emplace_back(names.Find(name), TypeOfOutput(graph, *names.Find(name), shapes));

  std::vector<const Value*> results = {prediction};
  for (size_t i = 1; i < outputs.size(); ++i) results.push_back(outputs[i].first);
  if (!skips_ignored) results.push_back(prediction);
  const PerTokenTail tail(results, context.usual_shapes.For(graph));

  Value* target = graph.AddInput(model.FreshName("target"));
  target->set_declaration({std::move(target_type)});
  std::vector<Value*> inputs = graph.inputs();
  std::rotate(inputs.begin() + static_cast<int64_t>(user_inputs), inputs.end() - 1, inputs.end());
  graph.SetInputs(std::move(inputs));

  MathBuilder m(graph, shapes);
  m.Begin(kLossName, DataType::kFloat);
  const bool is_float = type.element == DataType::kFloat;
  outputs[0] = {
      options.loss == Loss::kCrossEntropy
          ? EmitCrossEntropy(m, tail, prediction, target, is_float)
          : EmitLoss(m, *options.loss, is_float ? prediction : m.AsNumber(prediction), target),
      Type::OfTensor(DataType::kFloat, {})};
  graph.ClearOutputs();
  for (auto& [value, declared] : outputs) graph.AddOutput(value, {std::move(declared)});
  MILL_RETURN_IF_ERROR(
      names.Give(target, options.loss == Loss::kCrossEntropy ? "labels" : "target"));
  MILL_RETURN_IF_ERROR(names.Give(outputs[0].first, kLossName));
  return 1;
}

}  // namespace

Pass KeepLossInputsPass(TrainingOptions options) {
  return {"keep-loss-inputs", "Make outputs of the values that training reads",
          [options = std::move(options)](Model& model, PassContext&) {
            return KeepInputs(options, model);
          }};
}

Pass AddLossPass(TrainingOptions options, size_t user_inputs, bool skips_ignored) {
  return {"add-loss", "Append the loss",
          [options = std::move(options), user_inputs, skips_ignored](Model& model,
                                                                     PassContext& context) {
            return AddLoss(options, user_inputs, skips_ignored, model, context);
          }};
}

}  // namespace onnxmill::internal
