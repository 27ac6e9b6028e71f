// The pipelines on one model, in nodes of their input per second. Each run counts the checks of the
// pass manager too. Usage: passes [BENCHMARK FLAGS] [MODEL]

#include <iostream>

#include "benchmark/benchmark.h"
#include "io/load.h"
#include "passes/registry.h"
#include "targets/ort/targets.h"
#include "toolkit/base/resources.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/pass/manager.h"

namespace onnxmill::internal {
namespace {

absl::Status Run(const Registry& registry, Model& model) {
  Resources resources({.threads = 1});
  PassContext context{.resources = resources};
  return RunPipeline(registry.selected, registry.passes, model, context).status();
}

void Measure(benchmark::State& state, const Registry& registry,
             const std::shared_ptr<const Model>& input) {
  while (state.KeepRunning()) {
    state.PauseTiming();
    const std::unique_ptr<Model> model = Clone(*input);
    state.ResumeTiming();
    if (const absl::Status status = Run(registry, *model); !status.ok())
      state.SkipWithError(status.ToString());
  }
  state.counters["nodes"] = {static_cast<double>(AllNodes(input->graph()).size()),
                             benchmark::Counter::kIsIterationInvariantRate};
}

// Each pipeline gets what the one before it left.
absl::Status RegisterAll(const std::string& path) {
  MILL_ASSIGN_OR_RETURN(const LoadedModel loaded, LoadModel(path));
  for (const char* name : {"prepare", "simplify", "fuse", "fp16"}) {
    PassOptions options{.goal = {.target = &ort::CpuTarget()},
                        .passes = std::vector<std::string>{name}};
    MILL_ASSIGN_OR_RETURN(const Registry registry, MakeRegistry(Job::kConvert, options));
    benchmark::RegisterBenchmark(name, Measure, registry,
                                 std::shared_ptr<const Model>(Clone(*loaded.model)))
        ->Unit(benchmark::kMillisecond);
    MILL_RETURN_IF_ERROR(Run(registry, *loaded.model));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace onnxmill::internal

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const absl::Status status =
      onnxmill::internal::RegisterAll(argc > 1 ? argv[1] : "testdata/exports/tiny_llama.onnx");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() && benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
}
