// The half of Verifier that runs a candidate.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "check/comparison/compare.h"
#include "check/verification/interface.h"
#include "check/verification/load_check.h"
#include "check/verification/verifier.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// The first reason stands, but a mismatch outweighs a doubt.
void Rule(Verdict verdict, std::string_view reason, Verification& result) {
  if (result.verdict == Verdict::kMismatch || result.verdict == verdict) return;
  result.verdict = verdict;
  result.reason = reason;
  result.is_traceable = verdict == Verdict::kMismatch;
}

// Empty if the difference is acceptable.
std::string Objection(const Difference& difference, double tolerance,
                      const VerifyOptions& options) {
  if (!difference.flaw.empty()) return difference.flaw;
  if (difference.relative <= tolerance ||
      difference.absolute <= options.absolute_tolerance.value_or(0))
    return "";
  return absl::StrFormat("the relative error is %.3g, above %g", difference.relative, tolerance);
}

}  // namespace

absl::StatusOr<Verification> Verifier::Judge(const Candidate& candidate) {
  const ModelTraits traits = TraitsOf(candidate.model);
  const DefaultTolerance usual = ToleranceBetween(traits_, traits);
  InterfaceChanges changes = CompareInterfaces(reference_, candidate.model);
  Verification result{.precision = usual.precision,
                      .tolerance = setup_.options.tolerance.value_or(usual.relative),
                      .interface_changes = std::move(changes.all),
                      .notes = notes_};
  MILL_ASSIGN_OR_RETURN(result.runtime_version, runtime_.Version());
  if (!changes.breaking.empty()) Rule(Verdict::kMismatch, changes.breaking, result);
  if (!obstacle_.empty()) {
    Rule(Verdict::kInconclusive, obstacle_, result);
    result.is_traceable = false;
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
  MILL_RETURN_IF_ERROR(CompareOutputs(*runnable, result));
  runnable->session.reset();
  const auto is_flawed = [](const OutputVerdict& it) { return !it.difference.flaw.empty(); };
  if (result.failed_sample && std::ranges::none_of(result.outputs, is_flawed) &&
      usual.is_for_quantization && setup_.options.data.empty() && setup_.calibration.empty())
    result.reason += " (made-up inputs overstate the error of quantization: try --data)";
  Conclude(result);
  if (candidate.check_load) MILL_RETURN_IF_ERROR(CheckLoad(candidate, *runnable->model, result));
  return result;
}

absl::Status Verifier::CompareOutputs(const Runnable& runnable, Verification& result) {
  absl::flat_hash_map<std::string_view, size_t> place;
  const std::vector<Value*>& offered = runnable.model->graph().outputs();
  for (size_t i = 0; i < offered.size(); ++i) place[offered[i]->name()] = i;
  const Graph& graph = reference_.graph();
  for (const Value* output : graph.outputs()) result.outputs.push_back({output->name()});

  for (size_t index = 0; index < samples_.size(); ++index) {
    MILL_RETURN_IF_ERROR(runtime_.resources().CheckCancelled());
    const Sample& sample = samples_[index];
    const auto fail = [&](std::string_view subject, std::string_view problem) {
      if (!result.failed_sample) result.failed_sample = index;
      Rule(Verdict::kMismatch, absl::StrCat(subject, " at ", sample.label, ": ", problem), result);
    };
    const auto feeds = FeedsFor(*runnable.model, sample);
    const absl::StatusOr<Outputs> actual =
        feeds.ok() ? runnable.session->RunAny(*feeds) : feeds.status();
    if (absl::IsFailedPrecondition(actual.status())) {
      fail(setup_.candidate_name + " fails", actual.status().message());
      for (OutputVerdict& output : result.outputs) {
        output.difference.Absorb({.flaw = "the run failed"});
        output.verdict = Verdict::kMismatch;
      }
      continue;
    }
    MILL_RETURN_IF_ERROR(actual.status());
    const Padding padding(reference_, sample.inputs);
    for (int i = 0; i < std::ssize(result.outputs); ++i) {
      OutputVerdict& output = result.outputs[i];
      Difference difference{.flaw = "it is gone"};
      if (place.contains(output.name)) {
        if (is_random_[i]) continue;
        MILL_ASSIGN_OR_RETURN(difference,
                              Compare(expected_[index][i], (*actual)[place[output.name]],
                                      graph.output_declaration(i).type, padding));
      }
      output.difference.Absorb(difference);
      const std::string objection = Objection(difference, result.tolerance, setup_.options);
      if (objection.empty()) continue;
      output.verdict = Verdict::kMismatch;
      fail(absl::StrCat("output '", output.name, "'"), objection);
    }
  }
  return absl::OkStatus();
}

// Agreement counts only where there was something to agree on.
void Verifier::Conclude(Verification& result) const {
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    OutputVerdict& output = result.outputs[i];
    const bool is_all_nan = output.difference.compared == 0 && output.difference.expected_nans > 0;
    if (output.verdict != Verdict::kMatch || !(is_random_[i] || is_all_nan)) continue;
    output.verdict = Verdict::kInconclusive;
    Rule(Verdict::kInconclusive,
         is_random_[i] ? random_reason_
                       : absl::StrCat("output '", output.name,
                                      "' is all NaN in both models; give real inputs with --data"),
         result);
  }
  const auto has_values = [](const OutputVerdict& it) { return it.difference.compared > 0; };
  if (std::ranges::none_of(result.outputs, has_values))
    Rule(Verdict::kInconclusive, "every output is empty; give real inputs with --data", result);
}

absl::Status Verifier::CheckLoad(const Candidate& candidate, const Model& running,
                                 Verification& result) {
  absl::Status status =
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
  if (status.ok()) return status;
  const std::string problem =
      absl::StrCat(setup_.candidate_name, " does not load at default settings: ", status.message());
  // What the reference can't do either is not held against the candidate.
  const bool is_inherited =
      absl::StrContains(status.message(), "Unsupported model IR version")
          ? running.ir_version <= reference_.ir_version
          : absl::IsFailedPrecondition(CheckLoadsAsDeployed(reference_, "", runtime_)) &&
                !traits_.has_bfloat16;
  if (is_inherited) {
    result.notes.push_back(absl::StrCat(problem, "; neither does ", setup_.reference_name));
  } else {
    Rule(Verdict::kMismatch, problem, result);
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
