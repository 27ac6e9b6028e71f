#include <map>
#include <set>

#include "onnxmill/internal/access.h"
#include "onnxmill/internal/doubts.h"
#include "toolkit/ir/edit.h"
#include "toolkit/rewrite/applier.h"

namespace onnxmill::internal {

struct Proposal {
  MatchContext& context;
  const Model& model;
  const Target& target;
  Patch patch;
  std::vector<Ref> planned;
  bool replaces = false;
  bool is_misused = false;
  std::optional<std::string> refusal;

  Ref Find(onnxmill::Value handle, int index) {
    Value* value = Access::Of(handle);
    if (index < std::ssize(planned) &&
        (!value || (!value->erased() && &value->graph().model() == &model)))
      return index < 0 ? value : planned[index];
    is_misused = true;
    return {};
  }
};

namespace {

// A pass that repeats would say the same in each round.
void AddNotes(const std::string& pass, const std::vector<std::string>& texts,
              PassContext& context) {
  std::set<std::string> said;
  for (const Note& note : context.notes) {
    if (note.topic == pass) said.insert(note.text);
  }
  for (const std::string& text : texts) {
    if (said.insert(text).second)
      context.notes.push_back({Note::Audience::kSummary, pass, pass, text});
  }
}

// By Node::id.
using Refusals = std::map<int64_t, std::pair<const Node*, std::string>>;

// Only the last reason counts, and only for a node that is still there.
void AddRefusals(const std::string& pattern, const Refusals& refusals, PassContext& context) {
  const std::string topic = pattern + " declined";
  std::erase_if(context.notes, [&](const Note& note) { return note.topic == topic; });
  for (const auto& [id, refusal] : refusals) {
    if (!refusal.first->erased())
      context.notes.push_back(
          {Note::Audience::kReport, topic, Describe(*refusal.first), refusal.second});
  }
}

void WarnOfSlips(const std::string& pass, const Model& model, int64_t first_id,
                 PassContext& context) {
  if (model.node_id_limit() == first_id) return;
  std::vector<std::string> doubts = FindDoubts(model, first_id);
  for (std::string& doubt : doubts) {
    doubt += ", so the result may not load";
    Log(LogLevel::kWarning, absl::StrCat("pass '", pass, "': ", doubt));
  }
  AddNotes(pass, doubts, context);
}

}  // namespace

Pass MakePass(const onnxmill::Pass& pass, const Target& target) {
  const auto run = [pass, &target](Model& model, PassContext& context) -> absl::StatusOr<int64_t> {
    Edits edits{.target = &target};
    const int64_t first_id = model.node_id_limit();
    absl::Status status = Guarded([&] { return pass.run(Access::Wrap(model.graph(), edits)); });
    if (status.ok()) status = Settle(model, edits);
    // The pass manager names the pass in a fault.
    if (!status.ok())
      return absl::IsInternal(status) ? status : InContext("pass '" + pass.name + "'", status);
    MakeNamesUnique(model);
    AddNotes(pass.name, edits.notes, context);
    WarnOfSlips(pass.name, model, first_id, context);
    return edits.count;
  };
  return {.name = pass.name, .run = run, .sees_opaque_nodes = true, .repeats = pass.repeats};
}

Pass MakePass(const onnxmill::Pattern& pattern, const Target& target) {
  const auto run = [pattern, &target](Model& model, PassContext& context) {
    Refusals refusals;
    const int64_t first_id = model.node_id_limit();
    const auto match = [&](const Node& node, MatchContext& facts) -> Rewrite {
      Proposal proposal{facts, model, target};
      onnxmill::Patch patch = Access::Wrap(proposal);
      // A public Node can only read.
      pattern.match(Access::Wrap(const_cast<Node*>(&node)), patch);
      if (proposal.is_misused)
        return UsageError("pattern '", pattern.name,
                          "' used an operand that is omitted, or of another patch or model");
      refusals.erase(node.id());
      if (proposal.replaces && !proposal.refusal &&
          !PatchApplier::IsWorthApplying(proposal.patch, node))
        proposal.refusal = "its patch would change nothing, or read a value that is out of scope";
      if (proposal.refusal) {
        refusals[node.id()] = {&node, *proposal.refusal};
        return Declined{*proposal.refusal};
      }
      if (!proposal.replaces) return Decline("the pattern replaced nothing");
      return std::move(proposal.patch);
    };
    auto changes = Guarded([&] { return RunPatterns({{{pattern.op}, match}}, model, context); });
    AddRefusals(pattern.name, refusals, context);
    if (changes.ok()) WarnOfSlips(pattern.name, model, first_id, context);
    return changes;
  };
  return {.name = pattern.name, .run = run, .sees_opaque_nodes = true, .repeats = pattern.repeats};
}

}  // namespace onnxmill::internal

namespace onnxmill {

using internal::Access;

DataType Patch::TypeOf(Value value) const {
  return static_cast<DataType>(
      proposal_->context.facts(proposal_->Find(value, -1).existing()).type);
}

std::optional<std::vector<int64_t>> Patch::ShapeOf(Value value) const {
  const internal::Facts& facts = proposal_->context.facts(proposal_->Find(value, -1).existing());
  if (!facts.shape) return std::nullopt;
  std::vector<int64_t> sizes;
  for (const internal::Dim& dim : *facts.shape) sizes.push_back(dim.constant().value_or(-1));
  return sizes;
}

std::optional<std::vector<Size>> Patch::SizesOf(Value value) const {
  return internal::SizesOf(proposal_->context.facts(proposal_->Find(value, -1).existing()));
}

int64_t Patch::opset() const { return proposal_->context.opset; }
std::string Patch::target() const { return proposal_->target.name; }
bool Patch::TargetHas(std::string_view op) const {
  return internal::TargetHas(proposal_->target, proposal_->model, op);
}
void Patch::Decline(std::string reason) { proposal_->refusal = std::move(reason); }

Patch::Operand Patch::Plan() {
  Operand last;
  last.planned_ = static_cast<int>(proposal_->planned.size()) - 1;
  return last;
}

Patch::Operand Patch::Constant(const Tensor& tensor) {
  proposal_->planned.push_back(proposal_->patch.Constant(Access::Of(tensor)));
  return Plan();
}

Patch::Operand Patch::Add(std::string_view op, const std::vector<Operand>& inputs,
                          const Attributes& attributes) {
  return AddNode(op, inputs, attributes, 1)[0];
}

std::vector<Patch::Operand> Patch::AddNode(std::string_view op, const std::vector<Operand>& inputs,
                                           const Attributes& attributes, int outputs) {
  std::vector<internal::Ref> operands;
  for (const Operand& input : inputs)
    operands.push_back(proposal_->Find(input.value_, input.planned_));
  std::vector<Operand> results;
  for (const internal::Ref result :
       proposal_->patch.AddWithOutputs(internal::MakeOperation(op, attributes), std::move(operands),
                                       std::vector(std::max(outputs, 0), true))) {
    proposal_->planned.push_back(result);
    results.push_back(Plan());
  }
  return results;
}

void Patch::Replace(Value old, Operand replacement) {
  const internal::Ref from = proposal_->Find(old, -1);
  const internal::Ref to = proposal_->Find(replacement.value_, replacement.planned_);
  proposal_->is_misused |= !from || !to;
  proposal_->replaces = true;
  if (from && to) proposal_->patch.Replace(from.existing(), to);
}

}  // namespace onnxmill
