// The part of Verifier that runs a candidate.

#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "check/comparison/compare.h"
#include "check/comparison/rows.h"
#include "check/verification/interface.h"
#include "check/verification/load_check.h"
#include "check/verification/verifier.h"
#include "passes/generation/decoder.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

void Verifier::Rule(Verdict verdict, std::string_view reason, Verification& result) {
  if (result.verdict == Verdict::kMismatch || result.verdict == verdict) return;
  result.verdict = verdict;
  result.reason = reason;
  result.is_traceable = verdict == Verdict::kMismatch;
}

absl::StatusOr<Verification> Verifier::Judge(const Candidate& candidate) {
  const ModelTraits traits = TraitsOf(candidate.model);
  const DefaultTolerance usual = ToleranceBetween(traits_, traits);
  InterfaceChanges changes = CompareInterfaces(reference_, candidate.model);
  Verification result{.precision = usual.precision,
                      .tolerance = setup_.options.tolerance.value_or(usual.relative),
                      .interface_changes = std::move(changes.all),
                      .notes = notes_};
  MILL_ASSIGN_OR_RETURN(result.runtime_version, runtime_.Version());
  const bool generates = ContextLengthOf(candidate.model) && !ContextLengthOf(reference_);
  if (!changes.breaking.empty() && !generates) Rule(Verdict::kMismatch, changes.breaking, result);
  // Generation makes up prompts of its own.
  if (!obstacle_.empty() && !(generates && are_samples_made_up_)) {
    Rule(Verdict::kInconclusive, obstacle_, result);
    result.is_traceable = false;
    return result;
  }
  if (generates) {
    MILL_RETURN_IF_ERROR(JudgeGeneration(candidate, usual, result));
    return result;
  }
  for (const Sample& sample : samples_) result.samples.push_back(sample.label);

  absl::StatusOr<Runnable> runnable = OpenRunnable(candidate.model, setup_.for_gpu, runtime_);
  if (absl::IsFailedPrecondition(runnable.status())) {
    Rule(LacksKernel(runnable.status()) ? Verdict::kInconclusive : Verdict::kMismatch,
         InContext(setup_.candidate_name + " can't be run", runnable.status()).message(), result);
    result.is_traceable = true;
    return result;
  }
  MILL_RETURN_IF_ERROR(runnable.status());
  if (runnable->widened) {
    result.notes.push_back(
        absl::StrCat("the CPU has no kernels for the ", traits.has_bfloat16 ? "bf16" : "fp16",
                     " of ", setup_.candidate_name,
                     ", so it was judged widened to fp32: with its rounded weights, but "
                     "without rounding in its arithmetic"));
  }
  const Limits limits{result.tolerance, setup_.options.absolute_tolerance.value_or(0)};
  SpillStore store(runtime_.temp_dir());
  const AttentionMasks masks = FindAttentionMasks(reference_, candidate.model);
  std::vector<Trial> trials;
  for (size_t sample = 0; sample < samples_.size(); ++sample) {
    MILL_ASSIGN_OR_RETURN(trials.emplace_back(), Try(sample, *runnable, masks, limits, store));
  }
  NotePieces(setup_.candidate_name, *runnable->session, result.notes);
  runnable->session.reset();
  for (const Value* output : reference_.graph().outputs())
    result.outputs.push_back({output->name()});
  const bool judges_steps =
      usual.is_for_quantization && are_samples_made_up_ && !setup_.options.tolerance;
  const StepLimits step_limits{
      {FloatToleranceBetween(traits_, traits).relative, limits.absolute_tolerance}, limits};
  for (Trial& trial : trials) {
    // Once one mismatch stands, more runs can't change the verdict.
    const auto is_open = [&] {
      return trial.has_mismatch() && trial.failure.empty() && result.verdict != Verdict::kMismatch;
    };
    // The whole may hide a wrong step, so one sample always goes step by step.
    const bool is_first = trial.sample == 0 && trial.failure.empty();
    if (judges_steps && (is_open() || is_first))
      MILL_RETURN_IF_ERROR(JudgeQuantizedSteps(candidate.model, step_limits, trial, result));
    if (is_open())
      MILL_RETURN_IF_ERROR(Reconsider(candidate.model, masks, limits, usual, trial, result));
    Enter(trial, result);
  }
  const auto is_flawed = [](const OutputVerdict& it) { return !it.difference.flaw.empty(); };
  if (result.failed_sample && std::ranges::none_of(result.outputs, is_flawed) &&
      usual.is_for_quantization && are_samples_made_up_)
    result.reason += kTryData;
  CheckRowBounds(result);
  Conclude(result);
  if (candidate.check_load) MILL_RETURN_IF_ERROR(CheckLoad(candidate, *runnable->model, result));
  return result;
}

bool Verifier::Trial::has_mismatch() const {
  return std::ranges::count(findings, Verdict::kMismatch, &Finding::verdict) > 0;
}

absl::StatusOr<Verifier::Trial> Verifier::Try(size_t sample, const Runnable& runnable,
                                              const AttentionMasks& masks, const Limits& limits,
                                              SpillStore& store) {
  const Graph& graph = reference_.graph();
  Trial trial{.sample = sample};
  const auto feeds = FeedsFor(*runnable.model, samples_[sample]);
  const absl::StatusOr<Outputs> actual =
      feeds.ok() ? runnable.session->RunAny(*feeds) : feeds.status();
  if (absl::IsFailedPrecondition(actual.status())) {
    trial.failure = actual.status().message();
    trial.findings.assign(graph.outputs().size(), {Verdict::kMismatch, {.flaw = "the run failed"}});
    return trial;
  }
  MILL_RETURN_IF_ERROR(actual.status());

  absl::flat_hash_map<std::string_view, const std::vector<Tensor>*> offered;
  for (size_t i = 0; i < actual->size(); ++i)
    offered[runnable.model->graph().outputs()[i]->name()] = &(*actual)[i];
  const Padding padding(reference_, samples_[sample].inputs);
  const Padding undefined = padding.Undefined(masks);
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    Finding& finding = trial.findings.emplace_back();
    const std::vector<Tensor>* tensors = offered[graph.outputs()[i]->name()];
    if (!tensors) {
      finding.difference.flaw = "it is gone";
    } else if (!is_random_[i]) {
      MILL_ASSIGN_OR_RETURN(
          finding.difference,
          Compare(expected_[sample][i], *tensors, graph.output_declaration(i).type, undefined,
                  {.by_parts = true, .resources = &runtime_.resources()}));
      if (tensors->size() == 1 && expected_[sample][i].size() == 1) {
        MILL_ASSIGN_OR_RETURN(
            finding.rows, CompareRows(graph.outputs()[i]->name(), expected_[sample][i][0],
                                      tensors->front(), graph.output_declaration(i).type, padding));
      }
    }
    finding.problem = limits.Objection(finding.difference);
    if (finding.problem.empty()) continue;
    finding.verdict = Verdict::kMismatch;
    if (!tensors) continue;
    for (Tensor& tensor : finding.actual.emplace(*tensors))
      MILL_RETURN_IF_ERROR(store.Keep(tensor));
  }
  return trial;
}

void Verifier::Enter(const Trial& trial, Verification& result) const {
  const auto rule = [&](Verdict verdict, std::string_view subject, std::string_view problem) {
    Rule(verdict, absl::StrCat(subject, " at ", samples_[trial.sample].label, ": ", problem),
         result);
  };
  if (!trial.failure.empty())
    rule(Verdict::kMismatch, setup_.candidate_name + " fails", trial.failure);
  if (!result.failed_sample &&
      (trial.has_mismatch() || trial.has_wrong_step || !trial.failure.empty()))
    result.failed_sample = trial.sample;
  if (trial.has_wrong_step && !trial.has_mismatch())
    rule(Verdict::kMismatch, "step by step", trial.step_objection);
  const std::string steps =
      trial.step_objection.empty() ? "" : "; step by step, " + trial.step_objection;
  for (size_t i = 0; i < trial.findings.size(); ++i) {
    const Finding& finding = trial.findings[i];
    OutputVerdict& output = result.outputs[i];
    output.difference.Absorb(finding.difference);
    output.rows.Absorb(finding.rows);
    if (finding.verdict == Verdict::kMatch) continue;
    if (output.verdict != Verdict::kMismatch) output.verdict = finding.verdict;
    rule(finding.verdict, absl::StrCat("output '", output.name, "'"), finding.problem + steps);
  }
}

// A bound that nothing can be held to must not pass for one that was kept.
void Verifier::CheckRowBounds(Verification& result) const {
  const auto check = [&](std::string_view flag, std::optional<double> bound, bool is_least,
                         std::string_view measure, auto value_of) {
    if (!bound) return;
    bool is_measured = false;
    for (OutputVerdict& output : result.outputs) {
      const std::optional<double> value = std::invoke(value_of, output.rows);
      is_measured |= value.has_value();
      if (!value || (is_least ? *value >= *bound : *value <= *bound)) continue;
      output.verdict = Verdict::kMismatch;
      Rule(Verdict::kMismatch,
           absl::StrFormat("output '%s': %s is %.4g, %s %g", output.name, measure, *value,
                           is_least ? "below" : "above", *bound),
           result);
    }
    if (!is_measured)
      Rule(Verdict::kInconclusive, absl::StrCat(flag, " applies to none of the outputs"), result);
  };
  const VerifyOptions& options = setup_.options;
  check("--min-top1", options.min_top1, true, "the top-1 agreement",
        &RowDifference::top1_agreement);
  check("--max-kl", options.max_kl, false, "the KL divergence", &RowDifference::kl_divergence);
  check("--min-cosine", options.min_cosine, true, "the cosine of a row",
        &RowDifference::least_cosine);
}

// Agreement counts only where there was something to agree on.
void Verifier::Conclude(Verification& result) const {
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    OutputVerdict& output = result.outputs[i];
    const Difference& difference = output.difference;
    const bool is_void =
        difference.compared == 0 && difference.expected_nans + difference.undefined > 0;
    if (output.verdict != Verdict::kMatch || !(is_random_[i] || is_void)) continue;
    output.verdict = Verdict::kInconclusive;
    Rule(Verdict::kInconclusive,
         is_random_[i]
             ? random_reason_
             : absl::StrCat("output '", output.name, "' is ",
                            difference.undefined > 0 ? "undefined" : "all NaN in both models",
                            "; give real inputs with --data"),
         result);
  }
  const auto has_values = [](const OutputVerdict& it) { return it.difference.compared > 0; };
  if (std::ranges::none_of(result.outputs, has_values))
    Rule(Verdict::kInconclusive, "every output is empty; give real inputs with --data", result);
}

absl::Status Verifier::CheckLoad(const Candidate& candidate, const Model& running,
                                 Verification& result) {
  const auto [status, pieces] =
      CheckLoadsAsDeployed(running, &running == &candidate.model ? candidate.path : "", runtime_);
  if (absl::IsResourceExhausted(status)) {
    result.lacked_resources = result.verdict == Verdict::kMatch;
    Rule(
        Verdict::kInconclusive,
        absl::StrCat("loading ", setup_.candidate_name, " at default settings: ", status.message()),
        result);
    return absl::OkStatus();
  }
  if (!status.ok() && !absl::IsFailedPrecondition(status)) return status;
  result.loads = status.ok();
  if (pieces > 1) {
    result.notes.push_back(
        absl::StrCat(setup_.candidate_name, " was loaded at default settings in ", pieces,
                     " pieces, being too large for --run-memory or in its number of nodes"));
  }
  if (status.ok()) return status;
  const std::string problem =
      absl::StrCat(setup_.candidate_name, " does not load at default settings: ", status.message());
  // What the reference can't do either is not held against the candidate.
  const bool is_inherited =
      absl::StrContains(status.message(), "Unsupported model IR version")
          ? running.ir_version <= reference_.ir_version
          : absl::IsFailedPrecondition(CheckLoadsAsDeployed(reference_, "", runtime_).status) &&
                !traits_.has_bfloat16;
  if (is_inherited) {
    result.notes.push_back(absl::StrCat(problem, "; neither does ", setup_.reference_name));
  } else {
    Rule(Verdict::kMismatch, problem, result);
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
