#include "passes/registry.h"

#include <algorithm>
#include <utility>

#include "passes/edit/family.h"
#include "passes/fusion/family.h"
#include "passes/generation/family.h"
#include "passes/generation/support.h"
#include "passes/opset/family.h"
#include "passes/precision/family.h"
#include "passes/quantize/family.h"
#include "passes/simplify/family.h"
#include "re2/re2.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

Pipeline Join(const std::vector<Pipeline>& parts) {
  Pipeline joined;
  for (const Pipeline& part : parts) Append(joined, part);
  return joined;
}

// Moves the family's passes into the registry, and returns its pipeline.
absl::StatusOr<Pipeline> Register(absl::StatusOr<PassFamily> family, Registry& registry) {
  MILL_RETURN_IF_ERROR(family.status());
  for (Pass& pass : family->passes) registry.passes.push_back(std::move(pass));
  return std::move(family->pipeline);
}

absl::StatusOr<Pipeline> RegisterOwn(const std::vector<Pass>& passes, Registry& registry) {
  Pipeline pipeline;
  for (const Pass& pass : passes) {
    if (pass.name.empty() || std::ranges::count(registry.passes, pass.name, &Pass::name) > 0)
      return UsageError("a pass needs a name of its own, which '", pass.name, "' is not");
    registry.passes.push_back(pass);
    pipeline.push_back({{pass.name}, pass.repeats});
  }
  return pipeline;
}

absl::StatusOr<Pipeline> Expand(const std::vector<std::string>& names, const Registry& registry) {
  Pipeline pipeline;
  for (const std::string& name : names) {
    const auto named = std::ranges::find(registry.pipelines, name, &NamedPipeline::name);
    if (named != registry.pipelines.end()) {
      Append(pipeline, named->pipeline);
    } else if (const auto pass = std::ranges::find(registry.passes, name, &Pass::name);
               pass != registry.passes.end()) {
      pipeline.push_back({{name}, pass->repeats});
    } else {
      return UsageError("--passes: no pass or pipeline is called '", name,
                        "'; `onnxmill passes` lists them");
    }
  }
  return pipeline;
}

bool Runs(const Pipeline& pipeline, const std::string& name) {
  return std::ranges::any_of(
      pipeline, [&](const Stage& stage) { return std::ranges::count(stage.passes, name) > 0; });
}

absl::Status Skip(const std::string& pattern, Registry& registry) {
  const RE2 expression(pattern);
  const auto matches = [&](const std::string& name) { return RE2::PartialMatch(name, expression); };
  if (std::ranges::none_of(registry.passes, matches, &Pass::name)) {
    return UsageError("--skip: '", pattern, "' matches no pass; `onnxmill passes` lists them");
  }
  for (Stage& stage : registry.selected) std::erase_if(stage.passes, matches);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Registry> MakeRegistry(Job job, const PassOptions& options,
                                      const std::vector<Pass>& own) {
  Registry registry;
  const Goal& goal = options.goal;
  MILL_ASSIGN_OR_RETURN(const Pipeline edit, Register(EditFamily(options.edit, goal), registry));
  MILL_ASSIGN_OR_RETURN(Pipeline simplify, Register(SimplifyFamily(goal), registry));
  for (const Pass& pass : own) {
    if (pass.repeats) simplify.back().passes.push_back(pass.name);
  }
  MILL_ASSIGN_OR_RETURN(const Pipeline opset, Register(OpsetFamily(goal), registry));
  const bool generates = options.generation.is_wanted && goal.target->generation;
  const FusionSupport& fusion =
      generates ? goal.target->generation->fusion() : *goal.target->fusion;
  MILL_ASSIGN_OR_RETURN(const Pipeline fuse,
                        Register(FusionFamily(options.fusion, fusion, goal), registry));
  MILL_ASSIGN_OR_RETURN(const Pipeline generation,
                        Register(GenerationFamily(options.generation, goal), registry));
  MILL_ASSIGN_OR_RETURN(const Pipeline quantize,
                        Register(QuantizeFamily(options.quantize, goal), registry));
  MILL_ASSIGN_OR_RETURN(const Pipeline precision,
                        Register(PrecisionFamily(options.precision, goal), registry));
  MILL_ASSIGN_OR_RETURN(const Pipeline lowering,
                        RegisterOwn(goal.target->lowering_passes, registry));
  MILL_RETURN_IF_ERROR(RegisterOwn(goal.target->optional_passes, registry).status());
  MILL_ASSIGN_OR_RETURN(const Pipeline last, RegisterOwn(goal.target->last_passes, registry));

  if (!goal.exclude.empty() && quantize.empty() && precision.empty() && !options.passes)
    return UsageError(
        "--exclude does nothing unless the precision changes; add --fp16 or the like");

  const Pipeline prepare = PreparePipeline();
  const Pipeline clean_up = CleanUpPipeline();
  // Converting the opset goes better where shapes and arguments are constant, and leaves work
  // behind.
  const Pipeline convert_opset = opset.empty() ? Pipeline() : Join({opset, simplify});
  MILL_ASSIGN_OR_RETURN(const Pipeline custom, RegisterOwn(own, registry));
  // Lowering may raise the opset above the one that was asked for.
  const Pipeline late_lowering = lowering.empty() ? Pipeline() : Join({lowering, opset});
  // Generation goes on from fused attention, which is then lowered only at the end.
  const Pipeline after_fusion = generation.empty() ? late_lowering : Pipeline();
  const Pipeline before_fusion = Join({prepare, custom, lowering, simplify, convert_opset});
  const Pipeline optimize = Join({before_fusion, fuse, after_fusion, simplify});
  registry.pipelines = {
      {"prepare", "Bring the model into the form that other passes expect", prepare},
      {"clean-up", "Remove what is repeated or unused", clean_up},
      {"simplify", "Fold and merge until nothing changes", Join({prepare, simplify})},
      {"fuse", "Form the fused operators that the target has", fuse},
      {"optimize", "What the command of that name runs", optimize},
  };

  const Pipeline convert = lowering.empty()
                               ? Join({custom.empty() ? Pipeline() : prepare, custom, opset})
                               : Join({prepare, custom, lowering, clean_up, opset});
  Pipeline main = job == Job::kOptimize ? optimize : convert;
  if (options.passes) {
    MILL_ASSIGN_OR_RETURN(const Pipeline chosen, Expand(*options.passes, registry));
    main = Join({opset, chosen, opset});
  }
  Pipeline lower = Join({quantize, precision});
  if (!lower.empty()) {
    const bool is_prepared = job == Job::kOptimize && !options.passes;
    lower = Join({is_prepared ? Pipeline() : Join({prepare, clean_up}), lower, clean_up});
  }
  if (!generation.empty()) {
    main = Join({main, {generation.front()}, simplify});
    lower = Join({lower, {generation.back()}, late_lowering, clean_up});
  }
  registry.selected = Join({edit, main, lower});
  registry.common_stages = edit.size();
  if (job == Job::kOptimize && !options.passes) registry.common_stages += before_fusion.size();
  // `convert` changes only what is asked, and its edits and adapters bring on no fault.
  const bool rewrites =
      (job == Job::kOptimize || options.passes || !lowering.empty()) && !main.empty();
  if (rewrites || !lower.empty()) Append(registry.selected, last);
  if (!registry.selected.empty()) Append(registry.selected, FinishPipeline());
  for (const std::string& pattern : options.skip) MILL_RETURN_IF_ERROR(Skip(pattern, registry));
  if (goal.opset && !Runs(registry.selected, opset.front().passes.front())) {
    return UsageError("--skip leaves out the pass that --opset needs; drop one of the two");
  }
  if (!generation.empty() && !Runs(registry.selected, generation.front().passes.front()))
    return UsageError(
        "--skip leaves out the pass that --for-generation needs; drop one of the two");
  return registry;
}

}  // namespace onnxmill::internal
