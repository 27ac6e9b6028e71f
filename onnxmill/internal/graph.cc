#include <algorithm>

#include "onnxmill/internal/access.h"
#include "passes/opset/ir_version.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/verifier.h"
#include "toolkit/proto/schema.h"

namespace onnxmill {
namespace {

using internal::Access;

// Counts an edit if `is_sound`, and else notes what is wrong with it.
bool CheckEdit(internal::Edits& edits, bool is_sound, std::string_view problem) {
  if (!is_sound) edits.misuse.Update(internal::UsageError(problem));
  edits.count += is_sound;
  return is_sound;
}

bool Has(const internal::Graph& graph, const internal::Value* value) {
  return value && !value->erased() && &value->graph().model() == &graph.model();
}

bool Has(const internal::Graph& graph, const internal::Node* node) {
  return !node->erased() && &node->graph().model() == &graph.model();
}

constexpr char kNotInModel[] =
    "an edit names a value or a node that is omitted, removed, or of another model";

internal::Declaration Declare(DataType element, const std::vector<Dimension>& shape) {
  internal::Type type = internal::Type::OfTensor(static_cast<internal::DataType>(element), {});
  for (const Dimension& dim : shape) {
    internal::DeclaredDim& declared = type.shape->emplace_back();
    if (const auto* name = std::get_if<std::string>(&dim)) declared.name = *name;
    if (const auto* size = std::get_if<int64_t>(&dim); size && *size >= 0) declared.size = *size;
  }
  return {std::move(type)};
}

bool CanHold(const internal::Value& value, const internal::Tensor& tensor) {
  if (const internal::Tensor* old = value.constant())
    return old->type() == tensor.type() && old->dims() == tensor.dims();
  if (!value.is_input() || value.graph().owner() || !value.declaration()) return false;
  const internal::Type& type = value.declaration()->type;
  const auto fits = [](const internal::DeclaredDim& dim, int64_t size) {
    return dim.size.value_or(size) == size;
  };
  return type.kind == internal::Type::Kind::kTensor && type.element == tensor.type() &&
         (!type.shape || std::ranges::equal(*type.shape, tensor.dims(), fits));
}

std::string WhyItCannotHold(const internal::Value& value, const internal::Tensor& tensor) {
  if (!value.constant() && !(value.is_input() && value.declaration()))
    return absl::StrCat("'", value.name(), "' is not a weight or an input");
  return absl::StrCat(
      "'", value.name(), "' is ",
      value.constant() ? Describe(*value.constant()) : Describe(value.declaration()->type),
      ", so it can't take ", Describe(tensor));
}

// For a node whose inputs or attributes change.
void ForgetResults(const internal::Node& node, internal::Edits& edits) {
  for (const internal::Value* output : node.outputs()) edits.shapes.Forget(*output);
}

template <typename Inner>
auto WrapAll(const std::vector<Inner*>& items) {
  std::vector<decltype(Access::Wrap(items[0]))> wrapped;
  for (Inner* item : items) wrapped.push_back(Access::Wrap(item));
  return wrapped;
}

}  // namespace

absl::Status internal::Settle(Model& model, const Edits& edits) {
  MILL_RETURN_IF_ERROR(edits.misuse);
  if (edits.count == 0) return absl::OkStatus();
  RaiseIrVersion(model);
  MILL_RETURN_IF_ERROR(SortNodes(model.graph()));
  MILL_RETURN_IF_ERROR(VerifyStructure(model));
  return VerifySignatures(model);
}

std::vector<Value> Graph::inputs() const { return WrapAll(inner_->inputs()); }
std::vector<Value> Graph::outputs() const { return WrapAll(inner_->outputs()); }
std::vector<Node> Graph::nodes() const { return WrapAll(inner_->nodes()); }

std::vector<Value> Graph::weights() const {
  std::vector<internal::Value*> values = inner_->initializers();
  std::erase_if(values, [](const internal::Value* value) { return !value->constant(); });
  return WrapAll(values);
}

std::optional<Graph> Graph::Subgraph(Node node, std::string_view attribute) const {
  internal::Graph* graph =
      Has(*inner_, Access::Of(node)) ? Access::Of(node)->Subgraph(attribute) : nullptr;
  return graph ? std::optional(Graph(graph, edits_)) : std::nullopt;
}

std::map<std::string, Graph> Graph::Subgraphs(Node node) const {
  std::map<std::string, Graph> graphs;
  for (const internal::Attribute& attribute : Access::Of(node)->attributes()) {
    if (const std::optional<Graph> graph = Subgraph(node, attribute.name))
      graphs.emplace(attribute.name, *graph);
  }
  return graphs;
}

DataType Graph::TypeOf(Value value) const {
  if (!Has(*inner_, Access::Of(value))) return DataType::kUndefined;
  return static_cast<DataType>(edits_->shapes.Of(Access::Of(value)).type);
}

std::optional<std::vector<Size>> Graph::SizesOf(Value value) const {
  if (!Has(*inner_, Access::Of(value))) return std::nullopt;
  return internal::SizesOf(edits_->shapes.Of(Access::Of(value)));
}

int64_t Graph::opset() const { return inner_->model().opset(); }
std::string Graph::target() const { return edits_->target->name; }
bool Graph::TargetHas(std::string_view op) const {
  return internal::TargetHas(*edits_->target, inner_->model(), op);
}
void Graph::Note(std::string text) { edits_->notes.push_back(std::move(text)); }

Value Graph::AddInput(std::string name, DataType type, const std::vector<Dimension>& shape) {
  if (!CheckEdit(*edits_, !name.empty(), "an input needs a name")) return {};
  internal::Value* input = inner_->AddInput(std::move(name));
  input->set_declaration(Declare(type, shape));
  return Access::Wrap(input);
}

Value Graph::AddWeight(std::string name, const Tensor& tensor) {
  if (!CheckEdit(*edits_, !name.empty(), "a weight needs a name")) return {};
  return Access::Wrap(inner_->AddInitializer(std::move(name), Access::Of(tensor)));
}

Node Graph::AddNode(std::string_view op, const std::vector<Value>& inputs,
                    const Attributes& attributes, int outputs) {
  const auto is_known = [&](Value it) { return !it || Has(*inner_, Access::Of(it)); };
  const bool is_sound =
      CheckEdit(*edits_, !op.empty() && !op.ends_with('.'), "a node needs an operator") &&
      CheckEdit(*edits_, std::ranges::all_of(inputs, is_known), kNotInModel);
  internal::Model& model = inner_->model();
  internal::Node* node = inner_->AddNode(internal::MakeOperation(op, attributes), {});
  if (!is_sound) {
    inner_->EraseNode(node);
    return Access::Wrap(node);
  }
  if (model.opset(node->domain()) == 0) model.SetOpset(node->domain(), 1);
  node->set_name(model.FreshName("/" + node->op_type()));
  for (int i = 0; i < std::ssize(inputs); ++i) SetInput(Access::Wrap(node), i, inputs[i]);
  for (int i = 0; i < outputs; ++i)
    node->AddOutput(model.FreshName(absl::StrCat(node->name(), "_output_", i)));
  return Access::Wrap(node);
}

Value Graph::Add(std::string_view op, const std::vector<Value>& inputs,
                 const Attributes& attributes) {
  return AddNode(op, inputs, attributes).output();
}

Graph Graph::AddSubgraph(Node node, std::string attribute) {
  internal::Node* owner = Access::Of(node);
  if (!CheckEdit(*edits_, Has(*inner_, owner), kNotInModel)) return *this;
  internal::Attribute holder(attribute, std::ssize(owner->subgraphs()));
  holder.kind = internal::Attribute::Kind::kGraph;
  if (!CheckEdit(*edits_, !owner->FindAttribute(attribute),
                 "a subgraph needs an attribute of its own"))
    return *this;
  owner->SetAttribute(std::move(holder));
  internal::Graph& graph = owner->AddSubgraph();
  graph.name = std::move(attribute);
  return {&graph, edits_};
}

void Graph::AddOutput(std::string name, Value value, DataType type,
                      const std::vector<Dimension>& shape) {
  internal::Value* output = Access::Of(value);
  if (!CheckEdit(*edits_, Has(*inner_, output), kNotInModel) ||
      !CheckEdit(*edits_, !name.empty(), "an output needs a name"))
    return;
  const bool can_be_renamed = output->producer() && !output->is_graph_output();
  if (&output->graph() != inner_ || !(can_be_renamed || output->name() == name))
    output = Access::Of(Add("Identity", {value}));
  output->set_name(std::move(name));
  inner_->AddOutput(output, Declare(type, shape));
}

void Graph::SetInput(Node node, int index, Value value) {
  const bool is_known =
      Has(*inner_, Access::Of(node)) && (!value || Has(*inner_, Access::Of(value)));
  if (!CheckEdit(*edits_, is_known, kNotInModel) ||
      !CheckEdit(*edits_, index >= 0, "an input's index is negative"))
    return;
  ForgetResults(*Access::Of(node), *edits_);
  Access::Of(node)->SetInput(index, Access::Of(value));
}

Value Graph::SetWeight(Value value, const Tensor& tensor) {
  internal::Value* old = Access::Of(value);
  const internal::Tensor& contents = Access::Of(tensor);
  if (!CheckEdit(*edits_, Has(*inner_, old), kNotInModel) ||
      !CheckEdit(*edits_, CanHold(*old, contents), WhyItCannotHold(*old, contents)))
    return value;
  edits_->shapes.Forget(*old);
  if (!old->is_input()) {
    old->initializer()->tensor = contents;
    return value;
  }
  internal::Graph& graph = old->graph();
  internal::Value* weight = graph.AddInitializer(old->name(), contents);
  MoveUses(*old, weight);
  std::vector<internal::Value*> inputs = graph.inputs();
  std::erase(inputs, old);
  graph.SetInputs(std::move(inputs));
  EraseIfUnused(old);
  return Access::Wrap(weight);
}

void Graph::Replace(Value old, Value replacement) {
  internal::Value* from = Access::Of(old);
  internal::Value* to = Access::Of(replacement);
  if (!CheckEdit(*edits_, Has(*inner_, from) && Has(*inner_, to), kNotInModel)) return;
  const std::vector<internal::Value*> own_inputs =
      to->producer() ? to->producer()->inputs() : std::vector<internal::Value*>();
  edits_->shapes.Forget(*from);
  ReplaceValue(from, to);
  if (to->producer()) to->producer()->SetInputs(own_inputs);
  EraseIfUnused(from);
}

void Graph::SetAttribute(Node node, const std::string& name, const AttributeValue& value) {
  RemoveAttribute(node, name);
  if (Has(*inner_, Access::Of(node)) && !Access::Of(node)->FindAttribute(name))
    Access::Of(node)->SetAttribute(
        internal::MakeOperation(node.op(), {{name, value}}).attributes[0]);
}

void Graph::RemoveAttribute(Node node, std::string_view name) {
  internal::Node* owner = Access::Of(node);
  const internal::Attribute* old = owner->FindAttribute(name);
  if (!CheckEdit(*edits_, Has(*inner_, owner), kNotInModel) ||
      !CheckEdit(*edits_, !old || !old->holds_graphs(),
                 "an attribute that holds a subgraph can't be changed"))
    return;
  ForgetResults(*owner, *edits_);
  owner->RemoveAttribute(name);
}

void Graph::Rename(Value value, std::string name) {
  if (CheckEdit(*edits_, Has(*inner_, Access::Of(value)), kNotInModel) &&
      CheckEdit(*edits_, !name.empty(), "a value needs a name"))
    Access::Of(value)->set_name(std::move(name));
}

void Graph::Rename(Node node, std::string name) {
  if (CheckEdit(*edits_, Has(*inner_, Access::Of(node)), kNotInModel))
    Access::Of(node)->set_name(std::move(name));
}

void Graph::Remove(Node node) {
  internal::Node* inner = Access::Of(node);
  const std::vector<internal::Value*> results = inner->outputs();
  const bool is_unused =
      std::ranges::all_of(results, [](const auto* it) { return it->uses().empty(); });
  if (!CheckEdit(*edits_, Has(*inner_, inner), kNotInModel) ||
      !CheckEdit(*edits_, is_unused,
                 Describe(*inner) + " can't be removed while its results are used"))
    return;
  results.empty() ? inner->graph().EraseNode(inner) : EraseIfUnused(results[0]);
}

void Graph::RemoveOutput(Value value) {
  const std::vector<internal::Value*> outputs = inner_->outputs();
  if (!CheckEdit(*edits_, std::ranges::count(outputs, Access::Of(value)) > 0,
                 "'" + value.name() + "' is not an output of this graph"))
    return;
  std::vector<internal::Declaration> declarations;
  for (int i = 0; i < std::ssize(outputs); ++i)
    declarations.push_back(inner_->output_declaration(i));
  inner_->ClearOutputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != Access::Of(value)) inner_->AddOutput(outputs[i], std::move(declarations[i]));
  }
  if (inner_->owner()) ForgetResults(*inner_->owner(), *edits_);
  EraseIfUnused(Access::Of(value));
}

void Graph::RemoveInput(Value value) {
  std::vector<internal::Value*> inputs = inner_->inputs();
  internal::Value* input = Access::Of(value);
  if (!CheckEdit(*edits_, std::erase(inputs, input) > 0 && input->uses().empty(),
                 "'" + value.name() + "' is not an unused input of this graph"))
    return;
  inner_->SetInputs(std::move(inputs));
  if (!input->erased()) EraseIfUnused(input);
}

}  // namespace onnxmill
