#include "passes/opset/adapters/editor.h"

#include <algorithm>

#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {

NodeEditor::NodeEditor(Node& node, Conversion& conversion)
    : GraphBuilder(node.graph(), &node, LabelOf(node) + "/", &conversion.constants),
      node(node),
      conversion_(conversion),
      inputs_(node.inputs()) {}

NodeEditor::~NodeEditor() {
  for (Value* value : made_) EraseIfUnused(value);
  for (Value* value : inputs_) {
    if (value) EraseIfUnused(value);
  }
}

Tensor NodeEditor::ConstantInput(int index) const {
  const Value* value = input(index);
  // Exporters put an Identity before a constant that they share.
  if (value && value->producer() && value->producer()->Is("Identity"))
    value = value->producer()->input(0);
  if (!value) return {};
  if (value->constant()) return *value->constant();
  return value->producer() ? ValueOfConstant(*value->producer()) : Tensor();
}

std::optional<Dims> NodeEditor::IntsInput(int index) const {
  if (const Tensor tensor = ConstantInput(index)) return ToInts(tensor);
  if (in(index).dims() == Dims{0}) return Dims();
  return conversion_.shapes.IntsOf(input(index));
}

std::optional<std::vector<double>> NodeEditor::NumbersInput(int index) const {
  if (const Tensor tensor = ConstantInput(index)) return ToDoubles(tensor);
  const std::optional<Dims> ints = IntsInput(index);
  if (!ints) return std::nullopt;
  return std::vector<double>(ints->begin(), ints->end());
}

std::optional<double> NodeEditor::ScalarInput(int index) const {
  const auto numbers = NumbersInput(index);
  return numbers && numbers->size() == 1 ? std::optional(numbers->front()) : std::nullopt;
}

bool NodeEditor::IsUsed(int output) const {
  return node.output(output) && !node.output(output)->uses().empty();
}

// Many nodes may share the constant, so its name says nothing of this use.
Value* NodeEditor::MakeConstant(Tensor tensor, std::string_view /*hint*/) {
  return made_.emplace_back(GraphBuilder::MakeConstant(std::move(tensor), ""));
}

Node* NodeEditor::AddNode(Operation operation, std::vector<Value*> inputs,
                          const std::vector<bool>& outputs) {
  Node* added = GraphBuilder::AddNode(std::move(operation), std::move(inputs), outputs);
  added->former_names = node.former_names;
  added->metadata().properties = node.metadata().properties;
  conversion_.nodes.push_back(added);
  for (Value* output : added->outputs()) made_.push_back(output);
  return added;
}

Value* NodeEditor::AddSizeOf(int index, int64_t axis) {
  const Facts& facts = in(index);
  if (axis < 0 && facts.shape) axis += facts.rank();
  if (axis >= 0 && axis < facts.rank() && facts.dim(axis).constant())
    return Int(*facts.dim(axis).constant());
  return Add({"Gather"}, {Add({"Shape"}, {input(index)}), Int(axis)});
}

void NodeEditor::Adopt(const std::vector<Node*>& nodes) {
  conversion_.nodes.insert(conversion_.nodes.end(), nodes.begin(), nodes.end());
}

absl::Status NodeEditor::DropAttribute(std::string_view name, int64_t neutral) {
  const int64_t value = node.Int(name, neutral);
  if (value != neutral) return ModelError("it has ", name, " = ", value);
  node.RemoveAttribute(name);
  return absl::OkStatus();
}

absl::Status NodeEditor::DropAttribute(std::string_view name, std::string_view neutral) {
  const std::string_view value = node.String(name, neutral);
  if (value != neutral) return ModelError("it has ", name, " = ", value);
  node.RemoveAttribute(name);
  return absl::OkStatus();
}

void NodeEditor::SetInput(int index, Value* value) {
  node.SetInput(index, value);
  KeepInputs(node.input_count());
}

void NodeEditor::KeepInputs(int count) {
  std::vector<Value*> inputs = node.inputs();
  while (std::ssize(inputs) > count || (!inputs.empty() && !inputs.back())) inputs.pop_back();
  node.SetInputs(inputs);
}

absl::Status NodeEditor::Become(Operation operation, const std::vector<Value*>& inputs) {
  node.operation() = std::move(operation);
  node.SetInputs(inputs);
  node.TruncateOutputs(1);
  return absl::OkStatus();
}

absl::Status NodeEditor::Yield(Value* result) {
  const Node* last = result->producer();
  if (!last || !result->uses().empty() || std::ranges::count(made_, result) == 0)
    return Become({"Identity"}, {result});
  return Become(last->operation(), last->inputs());
}

void NodeEditor::ReplaceOutput(int index, Value* replacement) {
  Value* old = node.output(index);
  if (!old) return;
  conversion_.shapes.Inherit(*replacement, *old);
  ReplaceValue(old, replacement);
}

}  // namespace onnxmill::internal
