#include "check/verification/load_check.h"

#include "check/pieces/cutter.h"
#include "io/endings.h"
#include "io/file_system.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

using Mode = OnnxRuntime::Mode;

// ONNX Runtime holds the parsed file, and copies its tensors out of that.
constexpr int64_t kCopiesOfAFile = 3;
// The time that its rewrites take for each node grows with the graph: threefold from 2,000 nodes to
// 20,000. So a graph beyond the first size is loaded in pieces of the second.
constexpr size_t kMostStepsOfAWhole = 8192;
constexpr size_t kStepsOfAPiece = 2048;

absl::Status LoadEachPiece(const RunningOrder& order, const std::vector<Piece>& pieces,
                           OnnxRuntime& runtime) {
  Cutter cutter(order, /*declares_shapes=*/true);
  for (int64_t i = 0; i < std::ssize(pieces); ++i) {
    if (runtime.progress) runtime.progress("loading in pieces", i, std::ssize(pieces));
    const std::unique_ptr<Model> part = cutter.Cut(pieces[i]);
    if (!part->graph().outputs().empty())
      MILL_RETURN_IF_ERROR(runtime.Open(*part, Mode::kDeployed).status());
  }
  return absl::OkStatus();
}

}  // namespace

LoadCheck CheckLoadsAsDeployed(const Model& model, const std::string& path, OnnxRuntime& runtime) {
  const int64_t memory = runtime.options().run_memory;
  const RunningOrder order(model);
  const bool is_long = order.steps().size() > kMostStepsOfAWhole;
  const std::vector<Piece> pieces =
      Planner(order, MemoryEstimate::OfLoad(order, /*at_default_settings=*/true), memory,
              /*runs=*/1, is_long ? kStepsOfAPiece : kMostStepsOfAWhole)
          .PlanAll();
  const bool has_file = !path.empty() && !IsTextPath(path);
  absl::Status status;
  if (pieces.size() == 1) {
    status = has_file ? runtime.OpenAsDeployed(path, model).status()
                      : runtime.Open(model, Mode::kDeployed).status();
  } else {
    if (has_file && !is_long && FindFile(path).value_or(FileInfo()).size <= memory / kCopiesOfAFile)
      status = runtime.CheckReads(path, model);
    if (status.ok()) status = LoadEachPiece(order, pieces, runtime);
  }
  if (absl::IsUnavailable(status)) status = absl::ResourceExhaustedError(status.message());
  return {status, pieces.size()};
}

}  // namespace onnxmill::internal
