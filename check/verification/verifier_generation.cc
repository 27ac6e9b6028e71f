// The part of Verifier that judges a decoder that was built for generation against one that was
// not. They take different inputs, so the one generates, and the other is asked about the same
// tokens.

#include "check/comparison/compare.h"
#include "check/comparison/rows.h"
#include "check/verification/generation.h"
#include "check/verification/verifier.h"
#include "passes/generation/passes.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/shape/analysis.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal {
namespace {

// A copy of `model` with the interface that the last passes gave `finished`.
absl::StatusOr<std::unique_ptr<Model>> FinishLike(const Model& model, const Decoder& finished,
                                                  Resources& resources) {
  std::unique_ptr<Model> copy = Clone(model);
  PassContext context{resources};
  ShapeAnalysis shapes;
  const Facts& logits = shapes.Of(finished.logits);
  if (logits.rank() == 3 && logits.dim(1) == 1)
    MILL_RETURN_IF_ERROR(KeepLastLogits(*copy, context).status());
  MILL_RETURN_IF_ERROR(BindInterface(*copy, context).status());
  return copy;
}

}  // namespace

absl::Status Verifier::JudgeGeneration(const Candidate& candidate, const DefaultTolerance& usual,
                                       Verification& result) {
  // What goes wrong for the reference leaves the question open; for the candidate it is a mismatch.
  const auto settle = [&](Verdict verdict, const std::string& who, const absl::Status& status) {
    if (!absl::IsFailedPrecondition(status)) return status;
    Rule(verdict, InContext(who, status).message(), result);
    return absl::OkStatus();
  };
  const absl::StatusOr<Decoder> original = FindDecoder(reference_);
  if (!original.ok()) return settle(Verdict::kMismatch, setup_.reference_name, original.status());
  absl::StatusOr<Runnable> runnable = OpenRunnable(candidate.model, setup_.for_gpu, runtime_);
  const absl::StatusOr<Decoder> built =
      runnable.ok() ? FindDecoder(*runnable->model) : runnable.status();
  if (!built.ok() || !built->mask) {
    return settle(LacksKernel(built.status()) ? Verdict::kInconclusive : Verdict::kMismatch,
                  setup_.candidate_name + " can't be run",
                  built.ok() ? ModelError("it takes no mask") : built.status());
  }
  std::vector<Prompts> batches;
  if (are_samples_made_up_) batches = MakePrompts(*built, setup_.options.seed);
  for (size_t i = 0; i < samples_.size() && !are_samples_made_up_; ++i) {
    MILL_ASSIGN_OR_RETURN(batches.emplace_back(), PromptsOf(samples_[i], *original, *built));
  }
  std::vector<std::vector<Generated>> generated;
  for (const Prompts& prompts : batches) {
    result.samples.push_back(prompts.label);
    auto rows = Generate(*built, prompts, *runnable->session);
    if (!rows.ok()) {
      return settle(Verdict::kMismatch,
                    absl::StrCat(setup_.candidate_name, " fails at ", prompts.label),
                    rows.status());
    }
    generated.push_back(*std::move(rows));
  }
  NotePieces(setup_.candidate_name, *runnable->session, result.notes);
  runnable->session.reset();
  result.notes.push_back(absl::StrCat(
      setup_.candidate_name,
      " is built for generation: its logits at each greedy step are held to ",
      setup_.reference_name, "'s for that row alone, and no other output is compared"));

  const bool judges_steps = usual.is_for_quantization && are_samples_made_up_ &&
                            !setup_.options.tolerance && candidate.unquantized;
  const Limits limits{result.tolerance, setup_.options.absolute_tolerance.value_or(0)};
  OutputVerdict& output = result.outputs.emplace_back(OutputVerdict{original->logits->name()});
  const Padding none(reference_, {});
  MILL_ASSIGN_OR_RETURN(Runnable scorer, OpenRunnable(reference_, setup_.for_gpu, runtime_));
  MILL_ASSIGN_OR_RETURN(const Decoder scoring, FindDecoder(*scorer.model));
  for (size_t batch = 0; batch < batches.size(); ++batch) {
    for (const Generated& row : generated[batch]) {
      const absl::StatusOr<Tensor> scores = Score(scoring, row.tokens, *scorer.session);
      if (!scores.ok())
        return settle(Verdict::kInconclusive, setup_.reference_name + " fails", scores.status());
      for (const auto& [position, actual] : row.steps) {
        const Tensor expected = Sliced(*scores, 0, position, position + 1);
        MILL_ASSIGN_OR_RETURN(const Difference difference, Compare({expected}, {actual}, {}, none));
        MILL_ASSIGN_OR_RETURN(const RowDifference rows,
                              CompareRows("logits", expected, actual, {}, none));
        output.difference.Absorb(difference);
        output.rows.Absorb(rows);
        const std::string problem = judges_steps ? difference.flaw : limits.Objection(difference);
        if (problem.empty()) continue;
        output.verdict = Verdict::kMismatch;
        Rule(Verdict::kMismatch,
             absl::StrCat("output '", output.name, "' at ", batches[batch].label, ", position ",
                          position, ": ", problem),
             result);
      }
    }
  }
  scorer.session.reset();
  if (judges_steps && result.verdict == Verdict::kMatch)
    MILL_RETURN_IF_ERROR(JudgeAgainstUnquantized(candidate, result));
  if (!judges_steps && output.verdict == Verdict::kMismatch && output.difference.flaw.empty() &&
      usual.is_for_quantization && are_samples_made_up_)
    result.reason += kTryData;
  CheckRowBounds(result);
  if (output.difference.compared == 0)
    Rule(Verdict::kInconclusive, "the logits are all NaN in both models", result);
  return candidate.check_load ? CheckLoad(candidate, *runnable->model, result) : absl::OkStatus();
}

absl::Status Verifier::JudgeAgainstUnquantized(const Candidate& candidate, Verification& result) {
  MILL_ASSIGN_OR_RETURN(const Decoder finished, FindDecoder(candidate.model));
  MILL_ASSIGN_OR_RETURN(const auto floats,
                        FinishLike(*candidate.unquantized, finished, runtime_.resources()));
  const Setup setup{.options = {.seed = setup_.options.seed},
                    .for_gpu = setup_.for_gpu,
                    .reference_name = "the model before quantization",
                    .candidate_name = setup_.candidate_name};
  MILL_ASSIGN_OR_RETURN(const auto verifier, Make(*floats, candidate.model, setup, runtime_));
  MILL_ASSIGN_OR_RETURN(const Verification steps,
                        verifier->Judge({candidate.model, "", /*check_load=*/false}));
  if (steps.verdict == Verdict::kMatch) {
    result.notes.emplace_back(
        "each quantized step is within its format's tolerance; the error of the whole, on made-up "
        "prompts, is only reported");
  } else {
    Rule(steps.verdict, steps.reason, result);
    // The search for the pass at fault would judge the whole, which made-up prompts overstate.
    result.is_traceable = false;
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
