#include "api/jobs/profile/profile.h"

#include <algorithm>

#include "api/jobs/job_files.h"
#include "api/jobs/profile/modules.h"
#include "api/jobs/profile/trace.h"
#include "check/running/input_sizes.h"
#include "check/verification/latency.h"
#include "io/temporary_folder.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/qualified_type.h"
#include "toolkit/ir/walk.h"
#include "toolkit/shape/costs.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kMostRuns = 15;
constexpr double kEnoughSeconds = 2;
// The trace has about a kilobyte for each node of each run, and is read whole.
constexpr int64_t kMostEvents = 20'000;

void CountWork(const Model& model, const std::vector<NamedTensor>& feeds, Profile& profile) {
  ShapeAnalysis shapes;
  AssumeInputSizes(model, SizesOf(feeds), shapes);
  for (const Node* node : model.graph().nodes()) {
    if (node->Is("Constant")) {
      profile.weight_bytes += KnownBytes(shapes.Of(node->output()));
      continue;
    }
    int64_t bytes = 0;
    for (const Value* output : node->outputs()) bytes += KnownBytes(shapes.Of(output));
    // A lookup reads only what it gives.
    const bool reads_part = node->op_type().starts_with("Gather") || node->Is("Slice");
    if (reads_part) bytes *= 2;
    for (int i = reads_part; i < node->input_count() && !node->IsAnyOf({"Shape", "Size"}); ++i)
      bytes += KnownBytes(shapes.Of(node->input(i)));
    for (Profile::Work* work : {&profile.work[QualifiedType(*node)], &profile.total_work}) {
      ++work->nodes;
      work->operations += OperationCount(*node, shapes).constant().value_or(0);
      work->bytes += bytes;
    }
    profile.unsized_nodes += !node->subgraphs().empty() || !shapes.Of(node->output()).dims();
  }
  for (const Graph* graph : AllGraphs(model)) {
    for (const Value* it : graph->initializers())
      profile.weight_bytes += it->initializer() ? it->initializer()->tensor.byte_size() : 0;
  }
  profile.peak_activation_bytes = PeakActivationBytes(model.graph(), shapes);
}

// Returns the trace.
absl::StatusOr<std::string> RunTraced(const Model& model, const std::vector<NamedTensor>& feeds,
                                      OnnxRuntime& runtime, Profile& profile) {
  MILL_ASSIGN_OR_RETURN(const auto folder, TemporaryFolder::Make(runtime.temp_dir()));
  MILL_ASSIGN_OR_RETURN(auto session,
                        runtime.Open(model, OnnxRuntime::Mode::kDeployed, folder->path()));
  MILL_RETURN_IF_ERROR(session->RunAny(feeds).status());
  const std::vector<Node*> nodes = AllNodes(model.graph());
  const bool has_loop = std::ranges::any_of(
      nodes, [](const Node* it) { return !it->subgraphs().empty() && !it->Is("If"); });
  const int64_t most =
      has_loop ? 1 : std::clamp<int64_t>(kMostEvents / (std::ssize(nodes) + 1), 1, kMostRuns);
  for (double total = 0; profile.runs < most && total < kEnoughSeconds; ++profile.runs) {
    MILL_RETURN_IF_ERROR(session->RunAny(feeds).status());
    total += session->seconds();
  }
  session.reset();
  MILL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder->path()));
  const auto trace =
      std::ranges::find_if(names, [](const auto& it) { return it.ends_with(".json"); });
  if (trace == names.end()) return IoError("ONNX Runtime wrote no profile into ", folder->path());
  return ReadSmallFile(JoinPath(folder->path(), *trace));
}

absl::Status Measure(const Model& model, const Sample& sample, OnnxRuntime& runtime,
                     Profile& profile) {
  MILL_ASSIGN_OR_RETURN(const std::vector<NamedTensor> feeds, FeedsFor(model, sample));
  for (const auto& [name, tensor] : feeds) profile.inputs[name] = Describe(tensor);
  MILL_ASSIGN_OR_RETURN(const std::string trace, RunTraced(model, feeds, runtime, profile));
  MILL_ASSIGN_OR_RETURN(const std::vector<TimedNode> nodes,
                        ReadTrace(trace, profile.runs, runtime.resources()));
  const Modules modules(model);
  for (const TimedNode& node : nodes) {
    for (Profile::Time* time :
         {&profile.operators[node.op_type], &profile.modules[modules.Of(node.name)]}) {
      ++time->nodes;
      time->seconds += node.seconds;
    }
    profile.seconds += node.seconds;
  }
  CountWork(model, feeds, profile);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Profile>> ProfileModels(const std::vector<LoadedModel>& models,
                                                   const Options& options) {
  JobFiles files(options);
  for (const LoadedModel& loaded : models) files.AddModel(loaded);
  MILL_RETURN_IF_ERROR(files.Check());
  Resources resources(options.limits);
  OnnxRuntime runtime(options.check.runtime, options.temp_dir, resources);
  if (options.progress) options.progress("choosing inputs", 0, 0);
  const absl::StatusOr<Sample> sample =
      SampleForTiming(*models.front().model, *models.back().model, options.check.verify, runtime);
  MILL_RETURN_IF_ERROR(InContext(models.front().name(), sample.status()));
  std::vector<Profile> profiles;
  for (const LoadedModel& loaded : models) {
    if (options.progress) options.progress("running " + loaded.name(), 0, 0);
    Profile& profile = profiles.emplace_back(loaded.name());
    MILL_RETURN_IF_ERROR(
        InContext(profile.name, Measure(*loaded.model, *sample, runtime, profile)));
  }
  return profiles;
}

}  // namespace onnxmill::internal
