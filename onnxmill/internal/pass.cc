#include "onnxmill/internal/access.h"
#include "toolkit/ir/edit.h"

namespace onnxmill::internal {

struct Proposal {
  MatchContext& context;
  const Model& model;
  Patch patch;
  std::vector<Ref> planned;
  bool replaces = false;
  bool is_misused = false;

  Ref Find(onnxmill::Value handle, int index) {
    Value* value = Access::Of(handle);
    if (index < std::ssize(planned) &&
        (!value || (!value->erased() && &value->graph().model() == &model)))
      return index < 0 ? value : planned[index];
    is_misused = true;
    return {};
  }
};

Pass MakePass(onnxmill::Pass pass) {
  const auto run = [pass](Model& model, PassContext&) -> absl::StatusOr<int64_t> {
    Edits edits;
    absl::Status status = Guarded([&] { return pass.run(Access::Wrap(model.graph(), edits)); });
    if (status.ok()) status = Settle(model, edits);
    // The pass manager names the pass in a fault.
    if (!status.ok())
      return absl::IsInternal(status) ? status : InContext("pass '" + pass.name + "'", status);
    MakeNamesUnique(model);
    return edits.count;
  };
  return {.name = std::move(pass.name), .run = run, .sees_opaque_nodes = true};
}

Pass MakePass(onnxmill::Pattern pattern) {
  const auto run = [pattern](Model& model, PassContext& context) {
    const auto match = [&](const Node& node, MatchContext& facts) -> Rewrite {
      Proposal proposal{facts, model};
      onnxmill::Patch patch = Access::Wrap(proposal);
      // A public Node can only read.
      pattern.match(Access::Wrap(const_cast<Node*>(&node)), patch);
      if (proposal.is_misused)
        return UsageError("pattern '", pattern.name,
                          "' used an operand that is omitted, or of another patch or model");
      if (!proposal.replaces) return Decline("the pattern replaced nothing");
      return std::move(proposal.patch);
    };
    return Guarded([&] { return RunPatterns({{{pattern.op}, match}}, model, context); });
  };
  return {.name = std::move(pattern.name), .run = run, .sees_opaque_nodes = true};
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

int64_t Patch::opset() const { return proposal_->context.opset; }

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
  std::vector<internal::Ref> operands;
  for (const Operand& input : inputs)
    operands.push_back(proposal_->Find(input.value_, input.planned_));
  proposal_->planned.push_back(
      proposal_->patch.Add(internal::MakeOperation(op, attributes), std::move(operands)));
  return Plan();
}

void Patch::Replace(Value old, Operand replacement) {
  const internal::Ref from = proposal_->Find(old, -1);
  const internal::Ref to = proposal_->Find(replacement.value_, replacement.planned_);
  proposal_->is_misused |= !from || !to;
  proposal_->replaces = true;
  if (from && to) proposal_->patch.Replace(from.existing(), to);
}

}  // namespace onnxmill
