#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "check/comparison/padding.h"
#include "check/options.h"
#include "check/running/model_traits.h"
#include "check/running/runnable.h"
#include "check/samples/sample.h"
#include "check/verification/limits.h"
#include "check/verification/reruns.h"
#include "check/verification/stepwise.h"
#include "check/verification/verification.h"
#include "runtime/spill_store.h"

namespace onnxmill::internal {

// Compares models with one reference, which runs before them, and again only to explain a
// difference. One model is open at a time.
class Verifier {
 public:
  struct Setup {
    VerifyOptions options;
    // Samples to use, in part, for a quantized model when `options` names none.
    std::string calibration;
    bool for_gpu = false;  // See OpenRunnable.
    // For messages.
    std::string reference_name = "A";
    std::string candidate_name = "B";
    // If set, the only sample.
    const Sample* sample = nullptr;
  };
  struct Candidate {
    const Model& model;
    std::string path;  // Of the file that holds it, if there is one.
    bool check_load = true;
    // For a quantized model that was built for generation: what it was just before quantization.
    const Model* unquantized = nullptr;
  };

  // `reference` must outlive this. The samples also suit `like`, which may fix more sizes.
  static absl::StatusOr<std::unique_ptr<Verifier>> Make(const Model& reference, const Model& like,
                                                        Setup setup, OnnxRuntime& runtime);

  // A wrong model is a verdict, not an error.
  absl::StatusOr<Verification> Judge(const Candidate& candidate);

  const Model& reference() const { return reference_; }
  const std::vector<Sample>& samples() const { return samples_; }
  bool for_gpu() const { return setup_.for_gpu; }

 private:
  // Of one output on one sample.
  struct Finding {
    Verdict verdict = Verdict::kMatch;
    Difference difference;
    std::string problem;  // Unless it matches.
    // Kept where the values differ.
    std::optional<std::vector<Tensor>> actual;
    RowDifference rows;
  };
  // The candidate's run on one sample.
  struct Trial {
    bool has_mismatch() const;

    size_t sample;
    std::string failure;            // Of the run itself.
    std::vector<Finding> findings;  // By output of the reference.
    std::string step_objection;     // Of a comparison step by step, if there was one.
    bool has_wrong_step = false;    // Which is a mismatch even where the outputs agree.
  };

  Verifier(const Model& reference, Setup setup, OnnxRuntime& runtime);

  static constexpr std::string_view kTryData =
      " (made-up inputs overstate the error of quantization: try --data)";

  // The first reason stands, but a mismatch outweighs a doubt.
  static void Rule(Verdict verdict, std::string_view reason, Verification& result);
  static void NotePieces(const std::string& name, const PiecewiseSession& session,
                         std::vector<std::string>& notes);

  absl::Status Record(const Model& like);
  absl::Status RecordSamples(const Model& like, Runnable& runnable);
  absl::Status RecordFiles(const std::string& path, int64_t limit, Runnable& runnable);
  absl::Status RecordSample(Sample sample, Runnable& runnable);
  absl::Status Keep(Sample sample, Outputs outputs, Runnable& runnable);

  absl::StatusOr<Trial> Try(size_t sample, const Runnable& runnable, const AttentionMasks& masks,
                            const Limits& limits, SpillStore& store);
  // Lets the steps decide, each held to what its format allows, in place of the whole.
  absl::Status JudgeQuantizedSteps(const Model& candidate, const StepLimits& limits, Trial& trial,
                                   Verification& result);
  // Excuses the differences at elements that the reference leaves undefined, and those that its own
  // rounding drowns.
  absl::Status Reconsider(const Model& candidate, const AttentionMasks& masks, const Limits& limits,
                          const DefaultTolerance& usual, Trial& trial, Verification& result);
  absl::Status JudgeGeneration(const Candidate& candidate, const DefaultTolerance& usual,
                               Verification& result);
  absl::Status JudgeAgainstUnquantized(const Candidate& candidate, Verification& result);
  // Null if the reference fails in them.
  absl::StatusOr<const Reruns*> RerunsOf(size_t sample);
  void Enter(const Trial& trial, Verification& result) const;
  void CheckRowBounds(Verification& result) const;
  void Conclude(Verification& result) const;
  absl::Status CheckLoad(const Candidate& candidate, const Model& running, Verification& result);

  const Model& reference_;
  const ModelTraits traits_;
  Setup setup_;
  OnnxRuntime& runtime_;
  SpillStore store_;
  std::vector<Sample> samples_;
  bool are_samples_made_up_ = false;
  std::vector<Outputs> expected_;
  std::map<size_t, std::optional<Reruns>> reruns_;  // By sample.
  std::vector<bool> is_random_;                     // By output.
  std::string random_reason_;
  std::string obstacle_;  // Why the reference gave no outputs, or empty.
  std::vector<std::string> notes_;
};

}  // namespace onnxmill::internal
