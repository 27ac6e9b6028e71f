#include "api/jobs/folder/variants.h"

#include <algorithm>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "api/jobs/folder/outputs.h"
#include "api/jobs/generation_config.h"
#include "api/jobs/transform.h"
#include "io/load.h"
#include "passes/quantize/support.h"
#include "passes/registry.h"
#include "passes/simplify/family.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"

namespace onnxmill::internal {
namespace {

// By Variant. Those after them are names of transformers.js that we don't write.
constexpr std::string_view kSuffixes[] = {"",      "_fp16", "_quantized", "_q4",    "_q4f16",
                                          "_bnb4", "_int8", "_q2",        "_q2f16", "_uint8"};

std::string WithSuffix(const std::string& path, std::string_view suffix) {
  const size_t dot = NameOf(path).find('.') == std::string::npos ? path.size() : path.rfind('.');
  return absl::StrCat(path.substr(0, dot), suffix, path.substr(dot));
}

bool IsInFloat16(Variant it) { return it == Variant::kFp16 || it == Variant::kQ4F16; }
bool IsInt8(Variant it) { return it == Variant::kQ8; }
bool IsInt4(Variant it) { return it == Variant::kQ4 || it == Variant::kQ4F16; }
bool IsQuantized(Variant it) { return IsInt8(it) || IsInt4(it); }
bool IsLossy(Variant it) { return it != Variant::kFp32; }

// A flag such as --block-size goes to the variants that it concerns. If it concerns none, it stays
// in all, where it is an error as it would be without variants.
Options OptionsOf(Variant variant, Options options) {
  const auto is_for_others = [&](bool (*concerns)(Variant)) {
    return !concerns(variant) && std::ranges::any_of(options.variants, concerns);
  };
  QuantizeOptions& quantize = options.passes.quantize;
  if (is_for_others(IsInFloat16)) options.passes.precision = {};
  if (is_for_others(IsInt4)) {
    quantize.block_size.reset();
    quantize.rounding.reset();
    quantize.asymmetric = false;
  }
  if (is_for_others(IsInt8)) {
    quantize.int8_range.reset();
    quantize.activation_bits.reset();
    quantize.calibration_method.reset();
  }
  if (is_for_others(IsQuantized)) quantize.max_error.reset();
  if (is_for_others(IsLossy)) {
    options.passes.goal.exclude.clear();
    options.check.calibration.clear();
  }
  const bool is_static = options.passes.goal.target->quantization->QuantizesEveryOperator();
  options.passes.precision.fp16 = IsInFloat16(variant);
  (is_static ? quantize.int8_static : quantize.int8) = IsInt8(variant);
  quantize.int4 = IsInt4(variant);
  quantize.measure_errors = true;
  options.reports.clear();
  absl::StrAppend(&options.dump_prefix, kVariantNames[static_cast<int>(variant)], "-");
  return options;
}

Options CommonOptions(const Options& all) {
  Options options = OptionsOf(all.variants[0], all);
  options.check.calibration.clear();
  options.dump_prefix = all.dump_prefix;
  // The target is judged by the results.
  std::erase_if(options.settings, [](const auto& it) { return it.first == "target"; });
  options.customize = [](Registry& registry) {
    registry.selected.resize(registry.common_stages);
    if (!registry.selected.empty()) Append(registry.selected, FinishPipeline());
  };
  return options;
}

// Makes it read as the report of one run from the input.
void Prepend(const Report& common, Report& report) {
  report.before = common.before;
  report.notes.insert(report.notes.begin(), common.notes.begin(), common.notes.end());
  report.rolled_back.insert(report.rolled_back.begin(), common.rolled_back.begin(),
                            common.rolled_back.end());
  std::vector<PassStatistics> passes = common.passes;
  for (const PassStatistics& own : report.passes) {
    auto sum = std::ranges::find(passes, own.name, &PassStatistics::name);
    if (sum == passes.end()) sum = passes.insert(sum, {own.name});
    *sum = {own.name, sum->runs + own.runs, sum->changes + own.changes,
            sum->declined_matches + own.declined_matches, sum->seconds + own.seconds};
  }
  report.passes = std::move(passes);
}

}  // namespace

absl::Status CheckVariantOptions(Job job, const Options& options) {
  for (const char* flag : {"bf16", "cache-dir", "fp16", "fp16-weights", "fp32", "int4", "int8",
                           "int8-static", "latency", "max-size", "share-weights", "weight-bits"}) {
    if (options.Names(flag)) return UsageError("--variants and --", flag, " exclude each other");
  }
  for (const Variant variant : options.variants) {
    const Options own = OptionsOf(variant, options);
    MILL_RETURN_IF_ERROR(MakeRegistry(job, own.passes).status());
    if ((own.passes.quantize.int8_static || own.passes.quantize.max_error) &&
        own.check.calibration.empty())
      return UsageError("--variants: ", kVariantNames[static_cast<int>(variant)],
                        " needs sample inputs here; give --calibration DIR");
  }
  return absl::OkStatus();
}

std::vector<std::string> VariantPaths(const std::string& path, const Options& options) {
  if (options.variants.empty()) return {path};
  std::vector<std::string> paths;
  paths.reserve(options.variants.size());
  for (const Variant variant : options.variants)
    paths.push_back(WithSuffix(path, kSuffixes[static_cast<int>(variant)]));
  return paths;
}

std::vector<std::string> LeaveOutOldVariants(const std::string& top, ModelTree& tree) {
  std::vector<std::string> warnings;
  for (FolderContents& folder : tree.folders) {
    absl::flat_hash_map<std::string, std::string> sources;
    for (const std::string& name : folder.models) {
      for (const std::string_view suffix : std::span(kSuffixes).subspan(1))
        sources.emplace(WithSuffix(name, suffix), name);
    }
    std::erase_if(folder.models, [&](const std::string& name) {
      const auto source = sources.find(name);
      if (source == sources.end()) return false;
      warnings.push_back(absl::StrCat("'", JoinPath(Under(top, folder.path), name),
                                      "' is not taken as input, being named as a variant of '",
                                      source->second, "'"));
      return true;
    });
  }
  return warnings;
}

absl::Status TransformVariants(Job job, const std::string& input, const std::string& output,
                               const Options& options, BatchReport& report) {
  Options all = options;
  MILL_RETURN_IF_ERROR(ReadContextLength(input, all));
  MILL_ASSIGN_OR_RETURN(LoadedModel loaded, LoadModel(input));
  Resources resources(all.limits);
  Report common{.input = input};
  MILL_RETURN_IF_ERROR(
      InContext(input, TransformModel(job, loaded, CommonOptions(all), resources, common)));
  report.warnings.insert(report.warnings.end(), common.warnings.begin(), common.warnings.end());
  all.checkpoint.clear();
  all.customize = [](Registry& registry) {
    Pipeline& stages = registry.selected;
    stages.erase(stages.begin(), stages.begin() + static_cast<int64_t>(registry.common_stages));
  };

  // A variant that replaces the input goes last, since the others still read its weights.
  std::vector<Variant> order = all.variants;
  const auto path_of = [&](Variant it) {
    return WithSuffix(output, kSuffixes[static_cast<int>(it)]);
  };
  std::ranges::stable_partition(order, [&](Variant it) { return !IsSameFile(path_of(it), input); });
  for (const Variant variant : order) {
    const std::string name(kVariantNames[static_cast<int>(variant)]);
    LoadedModel copy{.model = Clone(*loaded.model), .files = loaded.files};
    absl::StatusOr<Report> done =
        TransformLoaded(job, copy, path_of(variant), OptionsOf(variant, all));
    if (IsOfOneModel(done.status())) {
      report.failures.push_back(InContext("variant " + name, done.status()));
      continue;
    }
    MILL_RETURN_IF_ERROR(done.status());
    Prepend(common, *done);
    report.models.push_back(*std::move(done));
    report.variants.push_back(name);
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
