#include "api/jobs/verify_gate.h"

#include <algorithm>

#include "check/verification/blame.h"
#include "io/load.h"
#include "toolkit/base/status.h"
#include "toolkit/base/stopwatch.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/foreign_graph.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

// Only the end of a pipeline brings value_info up to date, but for the captures of foreign graphs.
void ForgetDeclarations(const Model& model) {
  for (Graph* graph : AllGraphs(model)) {
    if (!IsForeign(*graph)) graph->stray_declarations.clear();
    for (Value* value : DefinedValues(*graph)) {
      if (!value->is_input()) value->clear_declaration();
    }
  }
}

std::string Accusation(const Blame& blame) {
  if (blame.pass.empty()) return "the passes are right, but the saved file is not: " + blame.reason;
  return absl::StrCat("pass '", blame.pass, "' is the first to go wrong",
                      blame.tensor.empty() ? "" : ", from tensor '" + blame.tensor + "' on", ": ",
                      blame.reason,
                      blame.reproducer.empty() ? "" : "; a reproducer is in " + blame.reproducer);
}

class VerifiedRun {
 public:
  VerifiedRun(PassRunner& runner, const Model& model, const Options& options, Report& report)
      : runner_(runner), options_(options), report_(report), original_(Clone(model)) {}

  absl::Status Run(std::unique_ptr<Model>& model, Delivery deliver) {
    for (;; model = Clone(*original_)) {
      report_.verification.reset();
      unquantized_.reset();
      const bool will_quantize = runner_.Quantizes();
      bool is_quantized = false;
      MILL_RETURN_IF_ERROR(runner_.Run(*model, report_, [&](const Pass& pass, const Model& now) {
        is_quantized |= pass.quantization != Quantization::kNone;
        if (will_quantize && !is_quantized) unquantized_ = Clone(now);
        if (!verifier_ && pass.is_edit) edited_ = Clone(now);
      }));
      absl::Status status =
          deliver(*model, [&](const std::string& path) { return Judge(*model, path); });
      if (!report_.verification || report_.verification->verdict == Verdict::kMatch) return status;
      MILL_RETURN_IF_ERROR(RollBackOrFail(*report_.verification));
    }
  }

 private:
  absl::Status Judge(const Model& result, const std::string& path) {
    const Stopwatch stopwatch;
    if (options_.progress) options_.progress("verifying", 0, 0);
    if (!verifier_) MILL_RETURN_IF_ERROR(MakeVerifier(result));
    LoadedModel saved;
    if (!path.empty()) {
      MILL_ASSIGN_OR_RETURN(saved, LoadModel(path));
    }
    if (unquantized_) ForgetDeclarations(*unquantized_);
    MILL_ASSIGN_OR_RETURN(report_.verification,
                          verifier_->Judge({.model = saved.model ? *saved.model : result,
                                            .path = path,
                                            .unquantized = unquantized_.get()}));
    MILL_RETURN_IF_ERROR(JudgeUnquantized());
    if (edited_)
      report_.verification->notes.emplace_back("the reference is the input with the edits applied");
    report_.verify_seconds += stopwatch.seconds();
    const bool is_right = report_.verification->verdict == Verdict::kMatch;
    return is_right ? absl::OkStatus() : CheckFailure(report_.verification->reason);
  }

  // The tolerance for quantization is wide enough to hide a fault of an earlier pass.
  absl::Status JudgeUnquantized() {
    is_wrong_unquantized_ = false;
    if (!unquantized_ || report_.verification->verdict != Verdict::kMatch) return absl::OkStatus();
    MILL_ASSIGN_OR_RETURN(Verification earlier,
                          verifier_->Judge({*unquantized_, "", /*check_load=*/false}));
    is_wrong_unquantized_ = earlier.verdict == Verdict::kMismatch;
    if (is_wrong_unquantized_) report_.verification = std::move(earlier);
    return absl::OkStatus();
  }

  absl::Status MakeVerifier(const Model& result) {
    if (edited_) ForgetDeclarations(*edited_);
    const Verifier::Setup setup{.options = options_.check.verify,
                                .calibration = options_.check.calibration,
                                .for_gpu = options_.passes.goal.target->runs_on_gpu,
                                .reference_name = "the input",
                                .candidate_name = "the result"};
    MILL_ASSIGN_OR_RETURN(verifier_, Verifier::Make(edited_ ? *edited_ : *original_, result, setup,
                                                    runner_.runtime()));
    return absl::OkStatus();
  }

  // OK if the pipeline should run again.
  absl::Status RollBackOrFail(const Verification& failure) {
    std::string problem = failure.reason;
    std::string advice = "; nothing was saved";
    if (failure.is_traceable) {
      MILL_ASSIGN_OR_RETURN(const Blame blame, Investigate(failure));
      problem = Accusation(blame);
      if (!blame.pass.empty() && options_.check.policy == CheckOptions::Policy::kRollback) {
        runner_.Drop(blame.pass);
        report_.rolled_back.push_back(blame);
        report_.warnings.push_back(absl::StrCat("rolled back: ", problem));
        return absl::OkStatus();
      }
      report_.culprit = blame;
      if (!blame.pass.empty()) advice += "; --verify=rollback goes on without that pass";
    }
    return failure.verdict == Verdict::kMismatch
               ? CheckFailure("verification failed: ", problem, advice)
               : ModelError("the result could not be compared: ", problem, advice);
  }

  // A run that goes well pays for no snapshots: the pipeline is repeatable, so it runs again.
  absl::StatusOr<Blame> Investigate(const Verification& failure) {
    std::vector<Snapshot> history;
    Report unused;
    bool is_quantized = false;
    MILL_RETURN_IF_ERROR(
        runner_.Run(*Clone(*original_), unused, [&](const Pass& pass, const Model& now) {
          is_quantized |= pass.quantization != Quantization::kNone;
          if (is_quantized && is_wrong_unquantized_) return;
          if (!history.empty()) ForgetDeclarations(*history.back().model);
          history.push_back({pass.name, Clone(now)});
          if (pass.is_edit) history.clear();
        }));
    if (is_wrong_unquantized_ && !history.empty()) ForgetDeclarations(*history.back().model);
    if (options_.progress) options_.progress("looking for the pass at fault", 0, 0);
    const bool may_write =
        options_.check.writes_reproducer && !options_.save.dry_run && !report_.output.empty();
    return FindCulprit(history, failure, may_write ? report_.output + ".repro" : "", *verifier_,
                       runner_.runtime());
  }

  PassRunner& runner_;
  const Options& options_;
  Report& report_;
  std::unique_ptr<Model> original_;
  std::unique_ptr<Model> edited_;
  std::unique_ptr<Model> unquantized_;
  bool is_wrong_unquantized_ = false;
  std::unique_ptr<Verifier> verifier_;
};

}  // namespace

absl::Status RunVerified(PassRunner& runner, std::unique_ptr<Model>& model, const Options& options,
                         Report& report, Delivery deliver) {
  return VerifiedRun(runner, *model, options, report).Run(model, deliver);
}

}  // namespace onnxmill::internal
