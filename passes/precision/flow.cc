#include "passes/precision/flow.h"

#include <algorithm>

#include "absl/container/btree_set.h"
#include "absl/strings/str_cat.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opsets.h"

namespace onnxmill::internal::precision {
namespace {

// As schemas spell it, with `element` inside.
std::string Spelled(const Type* container, DataType element) {
  if (!container || container->inner.empty())
    return absl::StrCat("tensor(", TypeName(element), ")");
  return absl::StrCat(container->kind == Type::Kind::kSequence ? "seq(" : "optional(",
                      Spelled(&container->inner[0], element), ")");
}

// Its schema lists the half types, but onnx defines it by a body with float32 constants.
bool ExistsOnlyInFloat32(const Node& node) { return node.Is("MeanVarianceNormalization"); }

// Calls `visit` with each input and output that is present, and its slot, which may be null.
void ForEachSlot(const Node& node, const Signature& signature,
                 absl::FunctionRef<void(const Value*, const Signature::Slot*)> visit) {
  for (int i = 0; i < node.input_count(); ++i) {
    if (node.input(i)) visit(node.input(i), signature.input(i));
  }
  for (const Value* output : node.outputs())
    visit(output, signature.output(output->output_index()));
}

}  // namespace

Flow::Flow(Model& model, ShapeAnalysis& shapes, DataType from, DataType to, bool convert_interface)
    : model_(model), shapes_(shapes), from_(from), to_(to) {
  AddGraph(model.graph());
  AddInterface(convert_interface);
  TieContainers();
  for (int i = 0; i < std::ssize(steps_); ++i) groups_[i] = FindGroup(i);
}

DataType Flow::ElementOf(const Value* value) const {
  if (deduced_.contains(value)) return from_;
  const Facts& facts = shapes_.Of(value);
  const Type* type = facts.container.get();
  if (!type) return facts.type;
  while (!type->inner.empty() && type->kind != Type::Kind::kMap) type = &type->inner[0];
  return type->kind == Type::Kind::kTensor ? type->element : DataType::kUndefined;
}

void Flow::Sweep(Direction direction, absl::FunctionRef<void(Step&)> visit,
                 absl::FunctionRef<bool(const Value*)> has_changed) {
  const bool is_forward = direction == Direction::kForward;
  const auto step_at = [&](size_t turn) -> Step& {
    return steps_[is_forward ? turn : steps_.size() - 1 - turn];
  };
  if (!has_loops_) {
    for (size_t turn = 0; turn < steps_.size(); ++turn) visit(step_at(turn));
    return;
  }
  ValueTable<std::vector<size_t>> dependents(*this, {});
  absl::btree_set<size_t> pending;
  for (size_t turn = 0; turn < steps_.size(); ++turn) {
    const Step& step = step_at(turn);
    for (const Value* value : is_forward ? step.sources : step.results)
      dependents[value].push_back(turn);
    pending.insert(turn);
  }
  // Taking the earliest first settles each loop before the steps after it are visited.
  while (!pending.empty()) {
    Step& step = step_at(*pending.begin());
    pending.erase(pending.begin());
    visit(step);
    for (const Value* value : is_forward ? step.results : step.sources) {
      if (has_changed(value)) pending.insert(dependents[value].begin(), dependents[value].end());
    }
  }
}

const Step* Flow::Writer(const Value& value) const {
  const auto found = writers_.find(&value);
  return found == writers_.end() ? nullptr : &steps_[found->second];
}

const Step* Flow::Reader(const Use& use) const {
  const auto found = readers_.find({use.node, use.index});
  return found == readers_.end() ? nullptr : &steps_[found->second];
}

void Flow::KeepGroupsWhole() {
  for (const Step& step : steps_) steps_[GroupOf(step)].Keep(step.kept);
  for (Step& step : steps_) step.Keep(steps_[GroupOf(step)].kept);
}

void Flow::AddGraph(const Graph& graph) {
  for (Node* node : graph.nodes()) {
    const bool is_known = FindSlots(*node) != nullptr;
    // The first Scan has a batch axis and other inputs.
    const bool iterates = node->IsAnyOf({"Loop", "SequenceMap"}) ||
                          (node->Is("Scan") && model_.opset() >= since::kUnbatchedScan);
    if (is_known && node->Is("If")) {
      AddIf(*node);
    } else if (is_known && iterates) {
      AddIteration(*node, *node->Subgraph("body"));
    } else {
      for (const auto& subgraph : node->subgraphs()) AddGraph(*subgraph);
      AddNode(*node);
    }
  }
}

void Flow::AddNode(Node& node) {
  const Signature* signature = node.subgraphs().empty() ? FindSlots(node) : nullptr;
  if (signature) DeduceTypes(node, *signature);
  Step step{.node = &node, .role = RoleOf(node)};
  for (int i = 0; i < node.input_count(); ++i) {
    if (!Holds(node.input(i))) continue;
    if (i == 0 || !node.Is("CastLike")) step.sources.push_back(node.input(i));
    if (!signature || (!TakesAnyType({&node, i}) && !IsParameter({&node, i})))
      step.reads.push_back({&node, i});
  }
  for (Value* output : node.outputs()) {
    if (Holds(output)) step.results.push_back(output);
  }
  step.writes = step.results;
  if (step.sources.empty() && step.reads.empty() && step.results.empty()) return;
  if (signature) {
    AddPorts(step, *signature);
  } else {
    step.Keep(Reason::kUnknown);
  }
  Add(std::move(step));
}

// Where the node's main operands can change, those that can't drop out of the step.
void Flow::AddPorts(Step& step, const Signature& signature) {
  const Node& node = *step.node;
  ForEachSlot(node, signature, [&](const Value* value, const Signature::Slot* slot) {
    const bool may_hold = !slot || slot->AllowsTensorOf(from_) || IsContainer(value);
    const bool is_any = value == node.input(0) && TakesAnyType({step.node, 0});
    if (may_hold && !is_any && ElementOf(value) == DataType::kUndefined)
      step.Keep(Reason::kUnknown);
  });
  const auto is_fixed_read = [&](const Use& use) {
    return !Allows(signature.input(use.index), node.input(use.index));
  };
  const auto is_fixed_write = [&](const Value* value) {
    // The statistics of a LayerNormalization have the type that its stash_type names.
    return (node.Is("LayerNormalization") && value->output_index() > 0) ||
           !Allows(signature.output(value->output_index()), value);
  };
  if ((!step.reads.empty() && is_fixed_read(step.reads[0])) ||
      (!step.writes.empty() && is_fixed_write(step.writes[0])) || node.Is("BitCast") ||
      (node.Is("Constant") && !HeldTensor(node)) ||
      (to_ != DataType::kFloat && ExistsOnlyInFloat32(node))) {
    return step.Keep(Reason::kNoSuchForm);
  }
  std::erase_if(step.reads, is_fixed_read);
  std::erase_if(step.writes, is_fixed_write);
}

void Flow::DeduceTypes(const Node& node, const Signature& signature) {
  const auto is_shared = [](const Signature::Slot* slot) {
    return slot && slot->homogeneous && !slot->type_variable.empty();
  };
  std::vector<std::string_view> known;
  ForEachSlot(node, signature, [&](const Value* value, const Signature::Slot* slot) {
    if (is_shared(slot) && Holds(value) && !IsContainer(value) &&
        std::ranges::count(known, slot->type_variable) == 0) {
      known.push_back(slot->type_variable);
    }
  });
  ForEachSlot(node, signature, [&](const Value* value, const Signature::Slot* slot) {
    if (is_shared(slot) && ElementOf(value) == DataType::kUndefined && !IsContainer(value) &&
        std::ranges::count(known, slot->type_variable) > 0) {
      deduced_.insert(value);
    }
  });
}

void Flow::AddIf(Node& node) {
  for (const auto& branch : node.subgraphs()) AddGraph(*branch);
  for (int i = 0; i < node.output_count(); ++i) {
    std::vector<Use> reads;
    for (const auto& branch : node.subgraphs()) reads.push_back({&branch->exit(), i});
    AddBorder(node, reads, node.output(i), FindSlots(node)->output(i));
  }
}

void Flow::AddIteration(Node& node, const Graph& body) {
  has_loops_ = true;
  const Signature& signature = *FindSlots(node);
  // A Loop has a counter and a condition before its inputs, and its body a condition before its
  // outputs.
  const int first_input = node.Is("Loop") ? 2 : 0;
  const int first_output = node.Is("Loop") ? 1 : 0;
  const int64_t carried = node.Is("SequenceMap")
                              ? 0
                              : node.input_count() - first_input - node.Int("num_scan_inputs", 0);
  const auto body_input = [&](int index) {
    return index < std::ssize(body.inputs()) ? body.inputs()[index] : nullptr;
  };

  std::vector<int> entries;
  for (int i = first_input; i < node.input_count(); ++i)
    entries.push_back(AddBorder(node, {{&node, i}}, body_input(i), signature.input(i)));
  AddGraph(body);
  for (int i = 0; i < std::max<int64_t>(node.output_count(), carried); ++i) {
    const int exit =
        AddBorder(node, {{&body.exit(), i + first_output}}, node.output(i), signature.output(i));
    if (i >= carried || i >= std::ssize(entries)) continue;
    Tie(entries[i], exit);
    if (exit >= 0 && Holds(body_input(i + first_input)))
      steps_[exit].results.push_back(body_input(i + first_input));
  }
}

// Returns the step's index, or -1 if nothing of our type crosses here.
int Flow::AddBorder(Node& node, const std::vector<Use>& reads, Value* write,
                    const Signature::Slot* slot) {
  Step step{.kind = Step::Kind::kBorder, .node = &node};
  const auto admit = [&](const Value* value) {
    if (!Holds(value)) step.Keep(Reason::kUnknown);
    // Inside a SequenceMap the elements of its sequences are plain tensors.
    const bool is_element = node.Is("SequenceMap") && !IsContainer(value);
    if (!is_element && !Allows(slot, value)) step.Keep(Reason::kNoSuchForm);
    return Holds(value);
  };
  for (const Use& use : reads) {
    if (!admit(use.node->input(use.index))) continue;
    step.reads.push_back(use);
    step.sources.push_back(use.node->input(use.index));
  }
  if (write && admit(write)) step.results = step.writes = {write};
  return step.reads.empty() && step.writes.empty() ? -1 : Add(std::move(step));
}

// These come last, as they compute nothing.
void Flow::AddInterface(bool convert) {
  const Graph& graph = model_.graph();
  const Step blank{.kind = Step::Kind::kInterface,
                   .node = &graph.exit(),
                   .kept = convert ? Reason::kNone : Reason::kInterface};
  // One name has one type, however often it is listed.
  absl::flat_hash_map<const Value*, int> listed;
  for (Value* input : graph.inputs()) {
    if (!Holds(input)) continue;
    Step step = blank;
    step.writes = {input};
    if (input->sparse_initializer()) step.Keep(Reason::kNoSuchForm);
    listed[input] = Add(std::move(step));
  }
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    Value* output = graph.outputs()[i];
    if (!Holds(output)) continue;
    Step step = blank;
    step.reads = {{&graph.exit(), i}};
    step.sources = {output};
    const int index = Add(std::move(step));
    Tie(index, listed.try_emplace(output, index).first->second);
  }
}

int Flow::Add(Step step) {
  const int index = static_cast<int>(steps_.size());
  for (const Use& use : step.reads) readers_[{use.node, use.index}] = index;
  for (const Value* value : step.writes) writers_[value] = index;
  steps_.push_back(std::move(step));
  groups_.push_back(index);
  return index;
}

bool Flow::Allows(const Signature::Slot* slot, const Value* value) const {
  return slot && std::ranges::binary_search(slot->allowed_types,
                                            Spelled(shapes_.Of(value).container.get(), to_));
}

void Flow::TieContainers() {
  const auto index_of = [&](const Step* step) {
    return step ? static_cast<int>(step - steps_.data()) : -1;
  };
  for (const Graph* graph : AllGraphs(model_.graph())) {
    for (const Value* value : DefinedValues(*graph)) {
      if (!Holds(value) || !IsContainer(value)) continue;
      for (const Use& use : value->uses()) Tie(index_of(Writer(*value)), index_of(Reader(use)));
    }
  }
}

int Flow::FindGroup(int step) {
  while (groups_[step] != step) {
    groups_[step] = groups_[groups_[step]];
    step = groups_[step];
  }
  return step;
}

// -1 stands for something that can't change.
void Flow::Tie(int a, int b) {
  if (a < 0 || b < 0) {
    if (std::max(a, b) >= 0) steps_[std::max(a, b)].Keep(Reason::kUnknown);
    return;
  }
  a = FindGroup(a);
  b = FindGroup(b);
  groups_[std::max(a, b)] = std::min(a, b);
}

}  // namespace onnxmill::internal::precision
