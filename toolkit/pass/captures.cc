#include "toolkit/pass/captures.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/foreign_graph.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

// The uses, at any depth of `graph`, of values from outside it.
std::vector<Use> Captures(Graph& graph) {
  std::vector<Use> captures;
  for (const Graph* inner : AllGraphs(graph)) {
    std::vector<Node*> readers = inner->nodes();
    readers.push_back(&inner->exit());
    for (Node* reader : readers) {
      for (int i = 0; i < reader->input_count(); ++i) {
        if (reader->input(i) && !graph.Encloses(reader->input(i)->graph()))
          captures.push_back({reader, i});
      }
    }
  }
  return captures;
}

// An enclosing foreign graph has been put right before, so the value can be read at the owner.
void PassHiddenValuesIn(Graph& graph, const std::vector<Use>& captures) {
  Node* owner = graph.owner();
  absl::flat_hash_map<const Value*, Value*> aliases;
  for (const auto [reader, index] : captures) {
    Value* value = reader->input(index);
    const auto [alias, is_new] = aliases.try_emplace(value, value);
    if (is_new && IsHidden(value->name(), owner->graph(), graph))
      alias->second =
          GraphBuilder(owner->graph(), owner).AddNamed(value->name(), {"Identity"}, {value});
    reader->SetInput(index, alias->second);
  }
}

void Declare(Graph& graph, const std::vector<Use>& captures, ShapeAnalysis& shapes) {
  absl::flat_hash_map<std::string, Declaration> before;
  for (auto& [name, declaration] : std::exchange(graph.stray_declarations, {}))
    before.try_emplace(name, std::move(declaration));
  absl::flat_hash_set<const Value*> declared;
  for (const auto [reader, index] : captures) {
    const Value* value = reader->input(index);
    if (!declared.insert(value).second) continue;
    Declaration& declaration = before[value->name()];
    Type proven = shapes.Of(value).ToType();
    // The shape of a computed value is not needed, and its names may mean other sizes in here.
    const bool says_more =
        value->constant() || proven.innermost().element != declaration.type.innermost().element;
    if (!value->constant()) proven.shape.reset();
    if (says_more && proven.kind != Type::Kind::kUnknown) declaration.type = std::move(proven);
    if (declaration.type.kind != Type::Kind::kUnknown)
      graph.stray_declarations.emplace_back(value->name(), std::move(declaration));
  }
}

}  // namespace

void RepairCaptures(Model& model, ShapeAnalysis& shapes) {
  for (Graph* graph : AllGraphs(model.graph())) {
    if (!IsForeign(*graph)) continue;
    const std::vector<Use> captures = Captures(*graph);
    PassHiddenValuesIn(*graph, captures);
    Declare(*graph, captures, shapes);
  }
}

}  // namespace onnxmill::internal
