#include "check/verification/interface.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "check/samples/sample.h"

namespace onnxmill::internal {
namespace {

struct Port {
  std::string name;
  Type type;
  bool is_required;
};

std::vector<Port> InputsOf(const Model& model) {
  std::vector<Port> ports;
  for (const Value* input : model.graph().inputs()) {
    // Before IR version 4, initializers are inputs in name only.
    if (input->initializer() && model.ir_version < kPlainInitializers) continue;
    const Type type = input->declared_type();
    ports.push_back({input->name(), type, IsRequiredInput(*input)});
  }
  return ports;
}

std::vector<Port> OutputsOf(const Model& model) {
  std::vector<Port> ports;
  const Graph& graph = model.graph();
  for (int i = 0; i < std::ssize(graph.outputs()); ++i)
    ports.push_back({graph.outputs()[i]->name(), graph.output_declaration(i).type, true});
  return ports;
}

bool OnlyRefines(const Type& a, const Type& b) {
  if (a.kind == Type::Kind::kUnknown) return true;
  if (a.kind != b.kind || a.innermost().element != b.innermost().element) return false;
  const auto& before = a.innermost().shape;
  const auto& after = b.innermost().shape;
  return !before || (after && std::ranges::equal(*before, *after, [](const auto& x, const auto& y) {
                       return x.size.value_or(-1) < 0 || x.size == y.size;
                     }));
}

void ComparePorts(bool are_inputs, const std::vector<Port>& a, const std::vector<Port>& b,
                  InterfaceChanges& changes) {
  const auto add = [&](const Port& port, std::string_view what, bool breaks) {
    changes.all.push_back(absl::StrCat(are_inputs ? "input '" : "output '", port.name, "' ", what));
    if (breaks && changes.breaking.empty()) changes.breaking = changes.all.back();
  };
  absl::flat_hash_map<std::string_view, const Port*> in_a, in_b;
  for (const Port& port : a) in_a.emplace(port.name, &port);
  for (const Port& port : b) in_b.emplace(port.name, &port);
  const Port* previous = nullptr;
  bool is_reordered = false;
  for (const Port& port : a) {
    const Port* twin = in_b[port.name];
    if (!twin) {
      add(port, "is gone", port.is_required);
      continue;
    }
    is_reordered |= previous && twin < previous;
    previous = twin;
    if (twin->is_required && !port.is_required) add(port, "lost its default", true);
    if (Describe(port.type) != Describe(twin->type) &&
        (are_inputs || !OnlyRefines(port.type, twin->type)))
      add(port, absl::StrCat("was ", Describe(port.type), ", is ", Describe(twin->type)), false);
  }
  for (const Port& port : b) {
    if (!in_a.contains(port.name)) add(port, "is new", are_inputs && port.is_required);
  }
  if (is_reordered)
    changes.all.push_back(absl::StrCat(are_inputs ? "inputs" : "outputs", " are in another order"));
}

}  // namespace

InterfaceChanges CompareInterfaces(const Model& a, const Model& b) {
  InterfaceChanges changes;
  ComparePorts(true, InputsOf(a), InputsOf(b), changes);
  ComparePorts(false, OutputsOf(a), OutputsOf(b), changes);
  return changes;
}

}  // namespace onnxmill::internal
