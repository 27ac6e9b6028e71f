#include "passes/training/runtime_models.h"

#include <algorithm>

#include "passes/training/differentiate.h"
#include "passes/training/names.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

constexpr char kResetName[] = "lazy_reset_grad";
constexpr char kBufferSuffix[] = "_grad.accumulation.buffer";
constexpr char kDoneSuffix[] = "_grad.accumulation.out";

Type Flag() { return Type::OfTensor(DataType::kBool, {1}); }

Value* AddInput(Graph& graph, std::string name, Type type) {
  Value* input = graph.AddInput(std::move(name));
  input->set_declaration({std::move(type)});
  return input;
}

// The runtime tells the roles of inputs and outputs by their names.
absl::Status CheckUserNames(std::span<Value* const> values) {
  for (const Value* value : values) {
    for (const char* suffix : {kGradientSuffix, kBufferSuffix, kDoneSuffix}) {
      if (!value->name().ends_with(suffix)) continue;
      return ModelError("the training runtime would take '", value->name(), "' for a gradient; ",
                        "give it another name with `onnxmill convert --rename`");
    }
  }
  return absl::OkStatus();
}

int64_t SetEvalMode(Model& model) {
  int64_t changes = 0;
  for (Node* node : AllNodes(model.graph())) {
    if (node->Is("Dropout") && node->input(2)) {
      node->SetInputs({node->input(0)});
      ++changes;
    }
    const auto is_used = [&](const Value* it) {
      return it != node->output() && !it->uses().empty();
    };
    if (node->Is("BatchNormalization") &&
        (node->FindAttribute("training_mode") || node->output_count() > 1) &&
        std::ranges::none_of(node->outputs(), is_used)) {
      node->RemoveAttribute("training_mode");
      node->TruncateOutputs(1);
      ++changes;
    }
  }
  return changes;
}

absl::StatusOr<int64_t> AccumulateGradients(const std::vector<Parameter>& parameters,
                                            Model& model) {
  Graph& graph = model.graph();
  std::vector<std::pair<Value*, Declaration>> outputs;
  for (int i = 0; i < std::ssize(graph.outputs()); ++i)
    outputs.emplace_back(graph.outputs()[i], graph.output_declaration(i));
  const size_t user_outputs =
      outputs.size() - std::ranges::count_if(parameters, &Parameter::is_trained);
  MILL_RETURN_IF_ERROR(CheckUserNames(std::span(graph.outputs()).first(user_outputs)));
  MILL_RETURN_IF_ERROR(
      CheckUserNames(std::span(graph.inputs()).first(graph.inputs().size() - parameters.size())));

  Names names(model);
  std::vector<Node*> accumulators;
  auto output = outputs.begin() + static_cast<int64_t>(user_outputs);
  for (const Parameter& parameter : parameters) {
    if (!parameter.is_trained) continue;
    Value* buffer = AddInput(graph, "", output->second.type);
    Value* done = GraphBuilder(graph, nullptr, parameter.name + "/")
                      .Add({"InPlaceAccumulatorV2", {}, kMicrosoftDomain}, {buffer, output->first});
    *output++ = {done, {Flag()}};
    MILL_RETURN_IF_ERROR(names.Give(buffer, parameter.name + kBufferSuffix));
    MILL_RETURN_IF_ERROR(names.Give(done, parameter.name + kDoneSuffix));
    accumulators.push_back(done->producer());
  }
  Value* reset = AddInput(graph, "", Flag());
  MILL_RETURN_IF_ERROR(names.Give(reset, kResetName));
  for (Node* node : accumulators) node->SetInput(2, reset);
  graph.ClearOutputs();
  for (auto& [value, declaration] : outputs) graph.AddOutput(value, std::move(declaration));
  return std::ssize(accumulators) + 1;
}

}  // namespace

Pass EvalModePass() {
  return {"set-eval-mode", "Turn Dropout and BatchNormalization to inference",
          [](Model& model, PassContext&) { return SetEvalMode(model); }};
}

Pass AccumulateGradientsPass(const std::vector<Parameter>& parameters) {
  return {
      "accumulate-gradients", "Add each gradient to a buffer of the training runtime",
      [&parameters](Model& model, PassContext&) { return AccumulateGradients(parameters, model); }};
}

std::unique_ptr<Model> MakeOptimizerModel(Optimizer optimizer, const Model& like) {
  auto model = std::make_unique<Model>();
  model->ir_version = like.ir_version;
  model->producer_name = "onnxmill";
  model->SetOpset("", like.opset());
  model->SetOpset(kMicrosoftDomain, 1);
  Graph& graph = model->graph();
  graph.name = "optimizer";

  Type tensors;
  tensors.kind = Type::Kind::kSequence;
  tensors.inner = {Type::OfTensor(DataType::kFloat)};
  Value* rate = AddInput(graph, "learning_rate", Type::OfTensor(DataType::kFloat, {1}));
  AddInput(graph, "step", Type::OfTensor(DataType::kInt64, {1}));
  Value* weights = AddInput(graph, "params", tensors);
  Value* gradients = AddInput(graph, "gradients", tensors);
  AddInput(graph, "first_order_moments", tensors);
  Node* node = nullptr;
  if (optimizer == Optimizer::kSgd) {
    node = graph.AddNode({"SGDOptimizerV2", {}, kMicrosoftDomain}, {rate, weights, gradients});
  } else {
    AddInput(graph, "second_order_moments", tensors);
    // The settings of ONNX Runtime's own generator, which are not the operator's defaults.
    std::vector<Attribute> settings = {{"alpha", 0.9F},     {"beta", 0.999F},
                                       {"epsilon", 1e-6F},  {"weight_decay", 0.0F},
                                       {"correct_bias", 1}, {"adam_mode", 1}};
    node = graph.AddNode({"AdamWOptimizer", std::move(settings), kMicrosoftDomain}, graph.inputs());
  }
  graph.AddOutput(node->AddOutput("updated"), {Flag()});
  return model;
}

}  // namespace onnxmill::internal
