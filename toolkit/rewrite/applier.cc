#include "toolkit/rewrite/applier.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {
namespace {

// A smaller constant lives in the graph that uses it, where shape inference can read it. A larger
// one lives in the main graph, where all subgraphs can share it.
constexpr int64_t kSharedConstantBytes = 1024;
constexpr size_t kMaxFormerNames = 48;

// What erased nodes leave to those that replace them: the names by which users know them.
class ErasedNames {
 public:
  void Collect(const Node& node, bool is_root) {
    const size_t before = names_.size();
    for (const Value* input : node.inputs()) {
      if (!input || !input->constant()) continue;
      constants_[input->name()] = input;
      if (input->constant()->rank() >= 2) names_.push_back(input->name());
    }
    if (!is_root && names_.size() == before) return;
    if (!node.name().empty()) names_.push_back(node.name());
    names_.insert(names_.end(), node.former_names.begin(), node.former_names.end());
    if (names_.size() > kMaxFormerNames) names_.resize(kMaxFormerNames);
  }

  // A constant that is named after one that is now gone takes that very name.
  void PassNameTo(Value& constant, const std::string& name) {
    const auto namesake = constants_.extract(name);
    if (namesake && namesake.mapped()->erased()) constant.set_name(name);
  }

  void PassTo(const std::vector<Node*>& made, Node& root) const {
    for (Node* node : made) node->former_names = names_;
    if (made.empty() || !root.erased()) return;
    // Exporters record the module in the properties. The other metadata describes the old node.
    made.back()->metadata().properties = std::move(root.metadata().properties);
    if (made.back()->op_type() == root.op_type()) made.back()->set_name(root.name());
  }

 private:
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string_view, const Value*> constants_;
};

// The part of a name that says which module it is from: "/layer.0/query/" of "/layer.0/query/Add".
std::string ScopeOf(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

}  // namespace

bool PatchApplier::IsWorthApplying(const Patch& patch, const Node& root) {
  const auto reaches = [&](Ref ref, const Graph& user) {
    return (ref.value_ ? ref.value_->graph() : root.graph()).Encloses(user);
  };
  for (const Patch::Step& step : patch.steps_) {
    if (!std::ranges::all_of(step.inputs, [&](Ref ref) { return reaches(ref, root.graph()); }))
      return false;
  }
  for (const auto& [use, operand] : patch.rewirings_) {
    if (!reaches(operand, use.node->graph())) return false;
  }
  bool gains = !patch.rewirings_.empty();
  for (const auto& [old, replacement] : patch.replacements_) {
    if (!reaches(replacement, old->graph())) return false;
    // An Identity that only gives an output its name would be put straight back.
    const Node* producer = old->producer();
    const bool comes_back =
        producer && producer->Is("Identity") && replacement.value_ == producer->input(0) &&
        ReplacingNeedsIdentity(*old, *replacement.value_) &&
        std::ranges::all_of(old->uses(),
                            [&](const Use& use) { return use.node == &old->graph().exit(); });
    gains |= !comes_back && !old->uses().empty() && old != replacement.value_;
  }
  return gains;
}

Value* PatchApplier::MakeConstant(Patch::Step& step, const Node& root) {
  Graph& graph = step.constant.byte_size() < kSharedConstantBytes ? root.graph()
                                                                  : root.graph().model().graph();
  return GraphBuilder(graph, nullptr, "", &constants_).Constant(step.constant, step.hint);
}

Node* PatchApplier::MakeNode(Patch::Step& step, Node& root) {
  std::vector<Value*> inputs;
  inputs.reserve(step.inputs.size());
  for (const Ref input : step.inputs) inputs.push_back(Resolve(input));
  std::vector<bool> outputs;
  outputs.reserve(step.outputs.size());
  for (const Ref output : step.outputs) outputs.push_back(static_cast<bool>(output));
  Node* node = GraphBuilder(root.graph(), &root, ScopeOf(root.name()))
                   .AddNode(std::move(step.operation), std::move(inputs), outputs);
  if (root.name().empty()) node->set_name("");
  for (Value* output : node->outputs())
    planned_[step.outputs[output->output_index()].planned_] = output;
  return node;
}

// A new node's result takes the name of the value that it replaces, by which people and tools
// know it.
void PatchApplier::Replace(Value* old, Value* replacement, bool is_new) {
  if (is_new && replacement->producer()) {
    shapes_.Inherit(*replacement, *old);
    if (old->declaration()) replacement->set_declaration(*old->declaration());
    if (old->producer() && !old->is_graph_output() && !replacement->is_graph_output()) {
      std::string spare = replacement->name();
      replacement->set_name(old->name());
      old->set_name(std::move(spare));
    }
  }
  ReplaceValue(old, replacement);
}

bool PatchApplier::Apply(Patch patch, Node& root, absl::FunctionRef<void(Node*)> revisit) {
  if (!IsWorthApplying(patch, root)) return false;
  for (const auto& [old, replacement] : patch.replacements_) {
    // In older opsets Identity takes only tensors.
    if (replacement.value_ && ReplacingNeedsIdentity(*old, *replacement.value_) &&
        shapes_.Of(old).container)
      return false;
  }
  const int64_t first_new_id = root.graph().model().value_id_limit();
  planned_.assign(patch.planned_count_, nullptr);
  std::vector<Node*> made;
  for (Patch::Step& step : patch.steps_) {
    if (step.constant) {
      planned_[step.outputs[0].planned_] = MakeConstant(step, root);
    } else {
      made.push_back(MakeNode(step, root));
    }
  }

  std::vector<Value*> released;
  std::vector<Node*> affected;
  for (const auto& [use, operand] : patch.rewirings_) {
    if (Value* old = use.node->input(use.index)) released.push_back(old);
    use.node->SetInput(use.index, Resolve(operand));
    affected.push_back(use.node);
  }
  for (const auto& [old, replacement] : patch.replacements_) {
    for (const Use& use : old->uses()) affected.push_back(use.node);
    Replace(old, Resolve(replacement), replacement.planned_ >= 0);
    released.push_back(old);
  }

  ErasedNames erased_names;
  released.insert(released.end(), planned_.begin(), planned_.end());
  for (Value* value : released) {
    EraseIfUnused(
        value, [&](const Node& node) { erased_names.Collect(node, &node == &root); },
        [&](Value* survivor) { affected.push_back(survivor->sole_user()); });
  }
  for (const Patch::Step& step : patch.steps_) {
    Value* constant = step.constant ? Resolve(step.outputs[0]) : nullptr;
    if (constant && constant->id() >= first_new_id) erased_names.PassNameTo(*constant, step.hint);
  }
  erased_names.PassTo(made, root);
  affected.insert(affected.end(), made.rbegin(), made.rend());
  for (Node* node : affected) revisit(node);
  return true;
}

}  // namespace onnxmill::internal
