// The part of Verifier that runs the reference.

#include "absl/strings/str_join.h"
#include "check/samples/sample_search.h"
#include "check/verification/reach.h"
#include "check/verification/verifier.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/contents.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kCalibrationSamples = 8;

absl::StatusOr<bool> SameOutput(const std::vector<Tensor>& a, const std::vector<Tensor>& b,
                                Resources& resources) {
  bool is_same = a.size() == b.size();
  for (size_t i = 0; is_same && i < a.size(); ++i) {
    MILL_ASSIGN_OR_RETURN(is_same, SameContents(a[i], b[i], resources));
  }
  return is_same;
}

}  // namespace

Verifier::Verifier(const Model& reference, Setup setup, OnnxRuntime& runtime)
    : reference_(reference),
      traits_(TraitsOf(reference)),
      setup_(std::move(setup)),
      runtime_(runtime),
      store_(runtime.temp_dir()),
      is_random_(reference.graph().outputs().size()) {}

absl::StatusOr<std::unique_ptr<Verifier>> Verifier::Make(const Model& reference, const Model& like,
                                                         Setup setup, OnnxRuntime& runtime) {
  std::unique_ptr<Verifier> verifier(new Verifier(reference, std::move(setup), runtime));
  absl::Status status = verifier->Record(like);
  if (!status.ok() && !absl::IsFailedPrecondition(status)) return status;
  verifier->obstacle_ = status.message();
  return verifier;
}

absl::Status Verifier::Record(const Model& like) {
  absl::StatusOr<Runnable> runnable = OpenRunnable(reference_, setup_.for_gpu, runtime_);
  if (absl::IsFailedPrecondition(runnable.status()))
    return InContext(setup_.reference_name + " can't be run", runnable.status());
  MILL_RETURN_IF_ERROR(runnable.status());
  if (runnable->widened) notes_.push_back(setup_.reference_name + " ran widened to fp32");
  MILL_RETURN_IF_ERROR(RecordSamples(like, *runnable));
  NotePieces(setup_.reference_name, *runnable->session, notes_);
  runnable->session.reset();
  if (setup_.sample) return absl::OkStatus();
  MILL_ASSIGN_OR_RETURN(const std::vector<std::string> unreached,
                        DescribeUnreached(reference_, samples_, setup_.for_gpu, runtime_));
  notes_.insert(notes_.end(), unreached.begin(), unreached.end());
  return absl::OkStatus();
}

void Verifier::NotePieces(const std::string& name, const PiecewiseSession& session,
                          std::vector<std::string>& notes) {
  if (session.most_pieces() > 1) {
    notes.push_back(absl::StrCat(name, " ran in up to ", session.most_pieces(),
                                 " pieces, to stay within --run-memory"));
  }
  if (!session.excess().empty()) notes.push_back(absl::StrCat("in ", name, ", ", session.excess()));
}

absl::Status Verifier::RecordSamples(const Model& like, Runnable& runnable) {
  if (setup_.sample) return RecordSample(*setup_.sample, runnable);
  const VerifyOptions& options = setup_.options;
  if (!options.data.empty())
    return InContext("--data", RecordFiles(options.data, INT64_MAX, runnable));
  const bool is_quantized = TraitsOf(like).quantizes_activations;
  if (is_quantized && !setup_.calibration.empty()) {
    notes_.emplace_back("the samples are the first ones of --calibration; --data takes others");
    return RecordFiles(setup_.calibration, kCalibrationSamples, runnable);
  }
  are_samples_made_up_ = true;
  MILL_ASSIGN_OR_RETURN(const auto specs, DescribeInputs(*runnable.model, like, options.dims));
  MILL_ASSIGN_OR_RETURN(
      const std::vector<std::string> missed,
      SearchSamples(*runnable.model, specs, {options.seed, !is_quantized}, *runnable.session,
                    runtime_.resources(), [&](Sample sample, Outputs outputs) {
                      return Keep(std::move(sample), std::move(outputs), runnable);
                    }));
  if (!missed.empty())
    notes_.push_back(setup_.reference_name + " does not run at " + absl::StrJoin(missed, "; "));
  return absl::OkStatus();
}

absl::Status Verifier::RecordFiles(const std::string& path, int64_t limit, Runnable& runnable) {
  MILL_ASSIGN_OR_RETURN(const SampleFiles files, SampleFiles::Find(path));
  for (int64_t i = 0; i < std::min(limit, files.size()); ++i) {
    MILL_RETURN_IF_ERROR(runtime_.resources().CheckCancelled());
    MILL_ASSIGN_OR_RETURN(Sample sample, files.Read(i, reference_));
    MILL_RETURN_IF_ERROR(RecordSample(std::move(sample), runnable));
  }
  return absl::OkStatus();
}

absl::Status Verifier::RecordSample(Sample sample, Runnable& runnable) {
  MILL_ASSIGN_OR_RETURN(sample.inputs, FeedsFor(*runnable.model, sample));
  absl::StatusOr<Outputs> outputs = runnable.session->RunAny(sample.inputs);
  MILL_RETURN_IF_ERROR(InContext(sample.label, outputs.status()));
  return Keep(std::move(sample), *std::move(outputs), runnable);
}

absl::Status Verifier::Keep(Sample sample, Outputs outputs, Runnable& runnable) {
  // Chance need not reach an output: the samples may scale the noise by zero.
  constexpr int kRepeats = 3;
  for (int run = 0; run < kRepeats && !traits_.random_node.empty(); ++run) {
    MILL_ASSIGN_OR_RETURN(const Outputs again, runnable.session->RunAny(sample.inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      MILL_ASSIGN_OR_RETURN(const bool is_same,
                            SameOutput(again[i], outputs[i], runtime_.resources()));
      if (is_same) continue;
      is_random_[i] = true;
      random_reason_ = absl::StrCat("output '", reference_.graph().outputs()[i]->name(),
                                    "' changes from run to run, because of ", traits_.random_node);
    }
    if (!random_reason_.empty()) break;
  }
  for (NamedTensor& input : sample.inputs) MILL_RETURN_IF_ERROR(store_.Keep(input.tensor));
  samples_.push_back(std::move(sample));
  return store_.Keep(expected_.emplace_back(std::move(outputs)));
}

}  // namespace onnxmill::internal
