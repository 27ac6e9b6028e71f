#include "passes/precision/retype.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "passes/precision/safe_range.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/foreign_graph.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal::precision {
namespace {

void SetElement(Type& type, DataType element) {
  if (type.innermost().kind == Type::Kind::kTensor) type.innermost().element = element;
}

std::string_view Suffix(DataType type) {
  if (type == DataType::kFloat) return "_fp32";
  return type == DataType::kFloat16 ? "_fp16" : "_bf16";
}

// An output of the model, or of a subgraph that an operator such as BeamSearch reads by name.
bool IsNamedOutput(const Use& use) {
  const Graph& graph = use.node->graph();
  return use.node->is_exit() && (!graph.owner() || IsForeign(graph));
}

void RetypeAttributes(const Step& step, DataType from, DataType to) {
  Node& node = *step.node;
  // These ask for a type in which to compute, which is never lowered.
  for (const char* name : {"precision", "softmax_precision", "stash_type"}) {
    if (to == DataType::kFloat && node.Int(name, 0) == static_cast<int64_t>(from))
      node.SetAttribute({name, to});
  }
  if (step.writes.empty()) return;
  if (const Tensor held = HeldTensor(node)) {
    node.operation().attributes = {{"value", Converted(held, to)}};
  } else if (node.Is("SequenceEmpty")) {
    node.SetAttribute({"dtype", to});
  } else if (node.Is("DequantizePacked")) {
    node.SetAttribute({"output_dtype", to});
  }
  for (const char* name : {"dtype", "output_datatype", "output_dtype", "to"}) {
    if (node.Int(name, 0) == static_cast<int64_t>(from)) node.SetAttribute({name, to});
  }
  for (Attribute& attribute : node.operation().attributes) {
    for (Type& type : attribute.types) SetElement(type, to);
  }
}

class Retyper {
 public:
  explicit Retyper(Flow& flow) : flow_(flow), model_(flow.model()) {}

  absl::StatusOr<int64_t> Run() {
    std::vector<Value*> values;
    const std::vector<Graph*> graphs = AllGraphs(model_.graph());
    for (const Graph* graph : graphs) {
      for (Value* value : DefinedValues(*graph)) {
        if (flow_.Holds(value)) values.push_back(value);
      }
    }
    for (const Step& step : flow_.steps()) RetypeStep(step);
    for (Value* value : values) value->constant() ? ConvertConstant(*value) : ConvertValue(*value);
    for (Graph* graph : graphs) {
      std::erase_if(graph->stray_declarations,
                    [&](const auto& stray) { return retyped_names_.contains(stray.first); });
    }
    MILL_RETURN_IF_ERROR(SortNodes(model_.graph()));
    return changes_;
  }

 private:
  static bool Changes(const Step* step) { return step && step->kept == Reason::kNone; }
  bool IsWidening() const { return flow_.to() == DataType::kFloat; }

  void RetypeStep(const Step& step) {
    if (!Changes(&step) || (step.reads.empty() && step.writes.empty())) return;
    ++changes_;
    if (step.kind == Step::Kind::kNode) RetypeAttributes(step, flow_.from(), flow_.to());
    for (const Use& use : step.reads) {
      if (use.node->is_exit())
        SetElement(use.node->graph().output_declaration(use.index).type, flow_.to());
    }
  }

  void RetypeValue(Value& value) {
    ++changes_;
    retyped_names_.insert(value.name());
    if (value.declaration()) SetElement(value.declaration()->type, flow_.to());
    if (StoredTensor* stored = value.initializer()) {
      stored->tensor = Converted(stored->tensor, flow_.to());
      stored->typed_fields = false;
    }
  }

  Value* AddCast(Value& value, DataType type) {
    ++changes_;
    // A model that imports no standard operators needs a Cast that has every half type.
    if (model_.opset() == 0) model_.SetOpset("", since::kBfloat16);
    return GraphBuilder(value.graph())
        .AddNamed(absl::StrCat(value.name(), Suffix(type)), {"Cast", {{"to", type}}}, {&value});
  }

  // Makes `uses` read `twin`, which is `value` in `type`. Named outputs keep their names.
  void Redirect(Value& value, Value* twin, DataType type, const std::vector<Use>& uses) {
    for (const Use& use : uses) use.node->SetInput(use.index, twin);
    if (std::ranges::none_of(uses, IsNamedOutput)) return;
    const std::string name = value.name();
    retyped_names_.insert(name);
    value.set_name(model_.FreshName(
        absl::StrCat(name, Suffix(type == flow_.to() ? flow_.from() : flow_.to()))));
    twin->set_name(name);
  }

  // Takes the attention masks out of `uses`, and gives them a lowest value that leaves room for
  // the scores.
  void ClampMasks(Value& value, DataType type, std::vector<Use>& uses) {
    if (!flow_.extreme_masks.contains(&value)) return;
    std::vector<Use> masks;
    std::ranges::copy_if(uses, std::back_inserter(masks), IsAttentionMask);
    std::erase_if(uses, IsAttentionMask);
    if (masks.empty()) return;
    Graph& graph = value.graph();
    Value* wide = type == flow_.from() ? &value : AddCast(value, flow_.from());
    Value* lowest =
        graph.AddInitializer(model_.FreshName("lowest_mask"),
                             MakeScalar(flow_.from(), -2 * SafeRange(flow_.to()).largest));
    Value* clamped =
        GraphBuilder(graph).AddNamed(value.name() + "_clamped", {"Max"}, {wide, lowest});
    Redirect(*clamped, AddCast(*clamped, flow_.to()), flow_.to(), masks);
  }

  void ConvertValue(Value& value) {
    const bool changes = Changes(flow_.Writer(value));
    if (changes) RetypeValue(value);
    std::vector<Use> want_new, want_old;
    for (const Use& use : value.uses()) {
      if (!TakesAnyType(use)) (Changes(flow_.Reader(use)) ? want_new : want_old).push_back(use);
    }
    ClampMasks(value, changes ? flow_.to() : flow_.from(), want_new);
    const std::vector<Use>& others = changes ? want_old : want_new;
    const DataType other_type = changes ? flow_.from() : flow_.to();
    if (!others.empty()) Redirect(value, AddCast(value, other_type), other_type, others);
  }

  // A Cast of a constant takes it in the new type where that loses nothing.
  bool WantsNewType(const Use& use) const {
    if (!TakesAnyType(use)) return Changes(flow_.Reader(use));
    const Value* result = use.node->output();
    return IsWidening() || CastTarget(*use.node) == flow_.to() ||
           (result && Changes(flow_.Writer(*result)));
  }

  bool MayReadRounded(const Use& use) const {
    const Step* reader = flow_.Reader(use);
    return reader && reader->kept >= Reason::kNoSuchForm;
  }

  void ConvertConstant(Value& value) {
    std::vector<Use> want_new, want_old;
    for (const Use& use : value.uses()) {
      if (IsWidening() || !HasTrait(*use.node, trait::kReadsShape))
        (WantsNewType(use) ? want_new : want_old).push_back(use);
    }
    const size_t readers = want_new.size();
    ClampMasks(value, flow_.from(), want_new);
    const bool is_clamped = want_new.size() < readers;
    const bool may_round =
        IsWeight(value) && !IsWidening() && !flow_.extreme_constants.contains(&value) &&
        std::ranges::all_of(want_old, [&](auto use) { return MayReadRounded(use); });
    if (!is_clamped && (want_old.empty() ? !want_new.empty() : may_round)) {
      RetypeValue(value);
      if (!want_old.empty()) Redirect(value, AddCast(value, flow_.from()), flow_.from(), want_old);
      return;
    }
    std::erase_if(want_new, TakesAnyType);
    if (want_new.empty()) return;
    Value* twin = IsWeight(value)
                      ? AddCast(value, flow_.to())
                      : value.graph().AddInitializer(
                            model_.FreshName(absl::StrCat(value.name(), Suffix(flow_.to()))),
                            Converted(*value.constant(), flow_.to()));
    Redirect(value, twin, flow_.to(), want_new);
  }

  Flow& flow_;
  Model& model_;
  int64_t changes_ = 0;
  absl::flat_hash_set<std::string> retyped_names_;
};

}  // namespace

absl::StatusOr<int64_t> Retype(Flow& flow) {
  flow.KeepGroupsWhole();
  return Retyper(flow).Run();
}

}  // namespace onnxmill::internal::precision
