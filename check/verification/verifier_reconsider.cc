// The part of Verifier that asks whether a difference is the doing of the reference, or of made-up
// inputs. It costs more runs, so it happens only once a difference was found.

#include "absl/strings/str_format.h"
#include "check/comparison/compare.h"
#include "check/verification/verifier.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

void AddNote(std::string note, Verification& result) {
  if (std::ranges::count(result.notes, note) == 0) result.notes.push_back(std::move(note));
}

}  // namespace

absl::Status Verifier::JudgeQuantizedSteps(const Model& candidate, const StepLimits& limits,
                                           Trial& trial, Verification& result) {
  const auto is_flawed = [](const Finding& it) { return !it.difference.flaw.empty(); };
  if (std::ranges::any_of(trial.findings, is_flawed)) return absl::OkStatus();
  MILL_ASSIGN_OR_RETURN(const StepVerdict steps,
                        CompareStepwise(reference_, candidate, samples_[trial.sample], limits,
                                        setup_.for_gpu, runtime_));
  trial.step_objection = steps.objection;
  trial.has_wrong_step = steps.could_run && !steps.objection.empty();
  if (steps.objection.empty() && trial.has_mismatch()) {
    for (Finding& finding : trial.findings) finding.verdict = Verdict::kMatch;
    AddNote(
        "made-up inputs overstate the error of quantization, so each step was judged by "
        "itself, and the whole was not; --data measures the accuracy",
        result);
  }
  return absl::OkStatus();
}

absl::StatusOr<const Reruns*> Verifier::RerunsOf(size_t sample) {
  if (!reruns_.contains(sample)) {
    absl::StatusOr<Reruns> reruns =
        Rerun(reference_, samples_[sample], setup_.for_gpu, runtime_, store_);
    if (!reruns.ok() && !absl::IsFailedPrecondition(reruns.status())) return reruns.status();
    reruns_[sample] = reruns.ok() ? std::optional(*std::move(reruns)) : std::nullopt;
  }
  return reruns_[sample] ? &*reruns_[sample] : nullptr;
}

absl::Status Verifier::Reconsider(const Model& candidate, const AttentionMasks& masks,
                                  const Limits& limits, const DefaultTolerance& usual, Trial& trial,
                                  Verification& result) {
  MILL_ASSIGN_OR_RETURN(const Reruns* const reruns, RerunsOf(trial.sample));
  if (!reruns) return absl::OkStatus();
  const Sample& sample = samples_[trial.sample];
  const Padding all_padding(reference_, sample.inputs);
  const Padding padding = all_padding.Undefined(masks);
  std::vector<Finding*> noisy;
  for (int i = 0; i < std::ssize(trial.findings); ++i) {
    Finding& finding = trial.findings[i];
    if (finding.verdict != Verdict::kMismatch || !finding.actual) continue;
    const auto compare = [&](const std::vector<Tensor>& actual) {
      return Compare(reruns->plain[i], actual, reference_.graph().output_declaration(i).type,
                     padding,
                     {.by_parts = true,
                      .poisoned = &reruns->poisoned[i],
                      .disturbed = &reruns->disturbed[i],
                      .all_padding = &all_padding,
                      .resources = &runtime_.resources()});
    };
    MILL_ASSIGN_OR_RETURN(finding.difference, compare(*finding.actual));
    if (finding.difference.undefined > 0) {
      AddNote(absl::StrCat(setup_.reference_name, " leaves elements of output '",
                           result.outputs[i].name, "' undefined; they were left out"),
              result);
    }
    finding.problem = limits.Objection(finding.difference);
    if (finding.problem.empty()) finding.verdict = Verdict::kMatch;
    // Whoever sets a tolerance below the usual one asks about rounding itself.
    if (finding.problem.empty() || Limits{usual.relative}.Objection(finding.difference).empty())
      continue;

    Difference noise;
    for (const Outputs& nudged : reruns->nudged) {
      MILL_ASSIGN_OR_RETURN(const Difference one, compare(nudged[i]));
      noise.Absorb(one);
    }
    // Where the reference is chaotic, two roundings say little about how far a third may go.
    const bool is_drowned = limits.IsDrowned(finding.difference, noise);
    if (is_drowned || (finding.difference.flaw.empty() && noise.relative > limits.tolerance))
      noisy.push_back(&finding);
    if (!is_drowned) continue;
    finding.verdict = Verdict::kInconclusive;
    absl::StrAppendFormat(&finding.problem, ", but rounding alone changes %s as much",
                          setup_.reference_name);
  }
  const auto stands = [&](const Finding& it) {
    return it.verdict == Verdict::kMismatch && std::ranges::count(noisy, &it) == 0;
  };
  // Steps that each are right to a lower precision may still add up to a useless whole.
  if (noisy.empty() || std::ranges::any_of(trial.findings, stands) || !usual.is_full_precision)
    return absl::OkStatus();

  MILL_ASSIGN_OR_RETURN(
      const StepVerdict steps,
      CompareStepwise(reference_, candidate, sample, {limits, limits}, setup_.for_gpu, runtime_));
  trial.step_objection = steps.objection;
  if (steps.objection.empty()) {
    for (Finding* finding : noisy) finding->verdict = Verdict::kMatch;
    AddNote(absl::StrCat("rounding alone moves the outputs of ", setup_.reference_name,
                         " past the tolerance, so each step was compared from its values"),
            result);
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
