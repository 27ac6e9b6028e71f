// Fixes and renames dimensions. Runtimes trust declared shapes, so all of them follow the inputs:
// by inference where that proves a size, and else by the names of the dimensions.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "passes/edit/edits.h"
#include "passes/edit/lookup.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

using Substitutions = std::map<std::string, RequestedDim, std::less<>>;

void Assign(const RequestedDim& from, DeclaredDim& to) {
  to.size = from.size;
  to.name = from.name;
}

// Exporters name dimensions by expressions, such as "past + 1". This gives the words of one, and
// the characters between them.
std::vector<std::string_view> Tokens(std::string_view name) {
  const auto is_in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  std::vector<std::string_view> tokens;
  while (!name.empty()) {
    const auto length = std::ranges::find_if_not(name, is_in_word) - name.begin();
    tokens.push_back(name.substr(0, std::max<size_t>(length, 1)));
    name.remove_prefix(tokens.back().size());
  }
  return tokens;
}

bool IsExpression(std::string_view name) { return name.find_first_of("+*/(") != name.npos; }

std::optional<int64_t> SumOfProducts(std::string_view text) {
  double sum = 0;
  for (const std::string_view term : absl::StrSplit(text, '+')) {
    double product = 1;
    for (const std::string_view factor : absl::StrSplit(term, '*')) {
      uint32_t number = 0;
      if (!absl::SimpleAtoi(factor, &number)) return std::nullopt;
      product *= number;
    }
    sum += product;
  }
  return sum <= INT32_MAX ? std::optional(static_cast<int64_t>(sum)) : std::nullopt;
}

void Substitute(const Substitutions& substitutions, DeclaredDim& dim) {
  if (const auto whole = substitutions.find(dim.name); whole != substitutions.end())
    return Assign(whole->second, dim);
  if (!IsExpression(dim.name)) return;
  std::string text;
  for (const std::string_view token : Tokens(dim.name)) {
    const auto found = substitutions.find(token);
    const RequestedDim part =
        found == substitutions.end() ? RequestedDim{.name = std::string(token)} : found->second;
    if (!part.size && part.name.empty()) return Assign({}, dim);
    absl::StrAppend(&text, part.size ? absl::StrCat(*part.size) : part.name);
  }
  const std::optional<int64_t> size = SumOfProducts(text);
  Assign({size, size ? "" : text}, dim);
}

// The declarations that have a shape, each with its value.
std::vector<std::pair<const Value*, std::vector<DeclaredDim>*>> DeclaredShapes(const Model& model) {
  std::vector<std::pair<const Value*, std::vector<DeclaredDim>*>> shapes;
  const auto add = [&](const Value* value, Declaration* declaration) {
    if (declaration && declaration->type.innermost().shape)
      shapes.emplace_back(value, &*declaration->type.innermost().shape);
  };
  for (Graph* graph : AllGraphs(model.graph())) {
    for (const Value* value : DefinedValues(*graph)) add(value, value->declaration());
    for (int i = 0; i < std::ssize(graph->outputs()); ++i)
      add(graph->outputs()[i], &graph->output_declaration(i));
  }
  return shapes;
}

absl::Status ApplyDims(const EditOptions& options, Model& model) {
  const Substitutions substitutions(options.dims.begin(), options.dims.end());
  std::set<std::string, std::less<>> names;
  for (const auto& [value, shape] : DeclaredShapes(model)) {
    for (DeclaredDim& dim : *shape) {
      if (!dim.name.empty()) names.insert(dim.name);
      Substitute(substitutions, dim);
    }
  }
  for (const auto& request : options.dims) {
    const auto mentions = [&](const std::string& name) {
      return name == request.first ||
             (IsExpression(name) && std::ranges::count(Tokens(name), request.first) > 0);
    };
    if (std::ranges::any_of(names, mentions)) continue;
    return ModelError("--dim: no dimension is called '", request.first, "'; the names are ",
                      QuoteNames(std::vector<std::string>(names.begin(), names.end())),
                      ", and --input-shape reaches those without one");
  }
  return absl::OkStatus();
}

// What giving inputs new shapes means for the other declarations.
struct Consequences {
  std::map<std::string, std::vector<RequestedDim>> replacements;  // Of each named dimension.
  bool changed_fixed_size = false;
};

absl::Status SetInputShape(Value& input, const std::vector<RequestedDim>& requested,
                           Consequences& consequences) {
  Type& type = input.declaration()->type;
  if (type.kind != Type::Kind::kTensor || (type.shape && type.shape->size() != requested.size())) {
    return ModelError("'", input.name(), "' is a ", Describe(type), ", not a tensor of ",
                      requested.size(), " dimensions");
  }
  if (!type.shape) type.shape.emplace(requested.size());
  for (size_t axis = 0; axis < requested.size(); ++axis) {
    DeclaredDim& dim = (*type.shape)[axis];
    if (!dim.name.empty()) consequences.replacements[dim.name].push_back(requested[axis]);
    consequences.changed_fixed_size |= dim.size >= 0 && dim.size != requested[axis].size;
    Assign(requested[axis], dim);
  }
  return absl::OkStatus();
}

absl::Status CheckDefault(const Value& input) {
  const auto& shape = input.declaration()->type.shape;
  const auto fits = [](const DeclaredDim& dim, int64_t size) {
    return dim.size < 0 || dim.size == size;
  };
  if (!input.initializer() || !shape ||
      std::ranges::equal(*shape, input.initializer()->tensor.dims(), fits))
    return absl::OkStatus();
  return ModelError("input '", input.name(), "' can't be a ", Describe(input.declaration()->type),
                    ", since its default is a ", Describe(input.initializer()->tensor));
}

// The names that were replaced alike wherever an input had them.
Substitutions UniformReplacements(const Consequences& consequences, const Graph& graph) {
  Substitutions uniform;
  for (const auto& [name, dims] : consequences.replacements) {
    const auto is_alike = [&](const RequestedDim& it) {
      return it.size == dims[0].size && it.name == dims[0].name;
    };
    if (std::ranges::all_of(dims, is_alike)) uniform[name] = dims[0];
  }
  for (const Value* input : graph.inputs()) {
    const auto& shape = input->declaration()->type.innermost().shape;
    for (size_t axis = 0; shape && axis < shape->size(); ++axis) uniform.erase((*shape)[axis].name);
  }
  return uniform;
}

void FollowInputs(const Consequences& consequences, Model& model, ShapeAnalysis& shapes) {
  const Substitutions uniform = UniformReplacements(consequences, model.graph());
  for (Graph* graph : AllGraphs(model.graph())) graph->stray_declarations.clear();
  for (const auto& [value, shape] : DeclaredShapes(model)) {
    const bool is_given = value->is_input() && &value->graph() == &model.graph() &&
                          value->declaration()->type.innermost().shape == *shape;
    if (is_given) continue;
    const Facts& facts = shapes.Of(value);
    if (facts.shape && facts.rank() != std::ssize(*shape)) shape->assign(facts.rank(), {});
    for (int axis = 0; axis < std::ssize(*shape); ++axis) {
      DeclaredDim& dim = (*shape)[axis];
      // A size that the model declared may have been that of the old inputs.
      if (consequences.changed_fixed_size) dim.size.reset();
      Substitute(uniform, dim);
      if (!facts.shape) continue;
      const Dim& proven = facts.dim(axis);
      if (proven.constant() || !proven.name().empty())
        Assign({proven.constant(), proven.name()}, dim);
    }
  }
}

}  // namespace

absl::StatusOr<int64_t> SetShapes(const EditOptions& options, Model& model, PassContext& context) {
  if (options.dims.empty() && options.input_shapes.empty()) return 0;
  MILL_RETURN_IF_ERROR(ApplyDims(options, model));
  const std::vector<Value*>& inputs = model.graph().inputs();
  Consequences consequences;
  for (const auto& [name, shape] : options.input_shapes) {
    const auto input = std::ranges::find(inputs, name, &Value::name);
    if (input != inputs.end()) {
      MILL_RETURN_IF_ERROR(InContext("--input-shape", SetInputShape(**input, shape, consequences)));
    } else if (std::ranges::count(options.inputs, name) == 0) {
      return ModelError("--input-shape: no input is called '", name, "'; the inputs are ",
                        QuoteNames(inputs));
    }
  }
  for (const Value* input : inputs) MILL_RETURN_IF_ERROR(CheckDefault(*input));
  context.shapes.Clear();
  FollowInputs(consequences, model, context.shapes);
  if (consequences.changed_fixed_size) {
    context.notes.push_back({.audience = Note::Audience::kSummary,
                             .topic = "input shape",
                             .text = "a fixed size was changed; constants in the graph, such as a "
                                     "Reshape's target, may still hold the old one"});
  }
  return std::ssize(options.dims) + std::ssize(options.input_shapes);
}

}  // namespace onnxmill::internal
