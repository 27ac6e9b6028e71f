#include "passes/training/parameters.h"

#include <algorithm>

#include "passes/edit/edits.h"
#include "passes/training/export_traps.h"
#include "re2/re2.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"

namespace onnxmill::internal {
namespace {

// Exporters store an epsilon, an exponent or the scales of a Resize just as they store a weight.
bool LooksLikeConstant(const Value& weight) {
  const Tensor& tensor = *weight.constant();
  return tensor.rank() == 0 || std::ranges::all_of(weight.uses(), [&](const Use& use) {
           return (use.index > 0 && use.node->IsAnyOf({"Resize", "Upsample", "OneHot"})) ||
                  (tensor.element_count() <= 1 &&
                   use.node->IsAnyOf({"Mul", "Div", "Pow", "Where"}));
         });
}

// Finds, for each weight, whether one of the patterns names it.
absl::StatusOr<std::vector<bool>> Match(const std::vector<std::string>& patterns,
                                        const std::vector<Value*>& weights, std::string_view flag) {
  std::vector<std::vector<std::string>> aliases;
  for (const Value* weight : weights)
    aliases.push_back(LooksLikeConstant(*weight) ? std::vector{weight->name()}
                                                 : ParameterAliases(*weight));
  std::vector<bool> named(weights.size());
  for (const std::string& pattern : patterns) {
    const RE2 expression(pattern);
    const auto matches = [&](std::string_view name) { return RE2::PartialMatch(name, expression); };
    const bool matches_anything = matches("\x01");
    bool is_used = false;
    for (size_t i = 0; i < weights.size(); ++i) {
      if (matches_anything && LooksLikeConstant(*weights[i])) continue;
      if (std::ranges::any_of(aliases[i], matches)) named[i] = is_used = true;
    }
    if (!is_used) {
      return ModelError(
          flag, ": '", pattern, "' matches no float initializer; `onnxmill inspect` ",
          "lists their names, and `convert --passes prepare` lifts those in Constants");
    }
  }
  return named;
}

absl::StatusOr<int64_t> Expose(const TrainingOptions& options, std::vector<Parameter>& parameters,
                               Model& model, PassContext& context) {
  MILL_RETURN_IF_ERROR(FreezeInputs({}, model, context).status());
  Graph& graph = model.graph();
  std::vector<Value*> weights = graph.initializers();
  std::erase_if(
      weights, [](const Value* it) { return !it->constant() || !IsFloat(it->constant()->type()); });
  MILL_ASSIGN_OR_RETURN(const auto wanted,
                        Match(options.requires_grad, weights, "--requires-grad"));
  MILL_ASSIGN_OR_RETURN(const auto frozen, Match(options.frozen, weights, "--frozen"));
  std::vector<Value*> trained;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (wanted[i] && !frozen[i]) trained.push_back(weights[i]);
  }
  if (trained.empty()) return ModelError("--frozen matches every weight that --requires-grad does");
  MILL_RETURN_IF_ERROR(NoteExportTraps(weights, trained, context.notes));

  for (size_t i = 0; i < weights.size(); ++i) {
    const Parameter parameter{weights[i]->name(), *weights[i]->constant(), wanted[i] && !frozen[i]};
    const DataType type = parameter.tensor.type();
    if (parameter.is_trained && type != DataType::kFloat) {
      return ModelError("the weight '", parameter.name, "' is ", TypeName(type),
                        ", and only float ",
                        "can be trained; freeze it, or run `onnxmill convert --fp32` first");
    }
    // The runtime unpacks no half precision from a checkpoint.
    if (BitWidth(type) < 32 || (!wanted[i] && !frozen[i] && LooksLikeConstant(*weights[i])))
      continue;
    Value* input = graph.AddInput(parameter.name);
    input->set_declaration({Type::OfTensor(type, parameter.tensor.dims())});
    MoveUses(*weights[i], input);
    graph.EraseInitializer(weights[i]);
    parameters.push_back(parameter);
  }
  return std::ssize(parameters);
}

void EmbedFrozenParameters(Model& model, const std::vector<Parameter>& parameters) {
  Graph& graph = model.graph();
  std::vector<Value*> inputs(graph.inputs().begin(), graph.inputs().end() - std::ssize(parameters));
  auto input = graph.inputs().begin() + std::ssize(inputs);
  for (const Parameter& parameter : parameters) {
    Value* value = *input++;
    if (parameter.is_trained) {
      inputs.push_back(value);
    } else if (!value->uses().empty()) {
      MoveUses(*value, graph.AddInitializer(parameter.name, parameter.tensor));
    }
  }
  graph.SetInputs(std::move(inputs));
}

void DropExtraOutputs(Graph& graph, int64_t gradients) {
  std::vector<std::pair<Value*, Declaration>> kept;
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    if (i == 0 || i >= std::ssize(graph.outputs()) - gradients)
      kept.emplace_back(graph.outputs()[i], graph.output_declaration(i));
  }
  graph.ClearOutputs();
  for (auto& [value, declaration] : kept) graph.AddOutput(value, std::move(declaration));
}

}  // namespace

Pass ExposeParametersPass(TrainingOptions options, std::vector<Parameter>& parameters) {
  return {"expose-parameters", "Turn weights into inputs",
          [options = std::move(options), &parameters](Model& model, PassContext& context) {
            return Expose(options, parameters, model, context);
          }};
}

Pass PortableModelPass(const std::vector<Parameter>& parameters) {
  return {
      "make-portable", "Put the frozen weights back", [&parameters](Model& model, PassContext&) {
        DropExtraOutputs(model.graph(), std::ranges::count_if(parameters, &Parameter::is_trained));
        EmbedFrozenParameters(model, parameters);
        return 1;
      }};
}

}  // namespace onnxmill::internal
