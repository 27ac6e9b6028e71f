#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "check/options.h"
#include "io/save.h"
#include "passes/options.h"
#include "passes/training/options.h"
#include "targets/targets.h"
#include "toolkit/base/log.h"
#include "toolkit/base/resources.h"
#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

struct Registry;

// Told what a job is doing, and how far it is where that is known (else `total` is 0).
using ProgressCallback =
    std::function<void(std::string_view activity, int64_t done, int64_t total)>;

enum class Variant { kFp32, kFp16, kQ8, kQ4, kQ4F16 };
inline constexpr std::string_view kVariantNames[] = {"fp32", "fp16", "q8", "q4", "q4f16"};

// The settings of every job. api/options gives them their names.
struct Options {
  ResourceLimits limits;
  LogLevel log_level = LogLevel::kWarning;
  std::string temp_dir;
  bool json = false;
  ProgressCallback progress;

  PassOptions passes{.goal = {.target = &DefaultTarget()}};
  // These three turn the cache off.
  std::vector<Pass> own_passes;
  std::function<void(Registry&)> customize;  // Changes the pipeline at will.
  std::string checkpoint;

  std::string dump_dir;
  std::string dump_prefix;

  SaveOptions save;
  bool share_weights = false;
  std::vector<Variant> variants;
  TrainingOptions training;
  CheckOptions check;
  std::vector<std::string> reports;

  // The flags that api/options has applied, by name and value.
  std::vector<std::pair<std::string, std::string>> settings;

  bool Names(std::string_view flag) const {
    return std::ranges::any_of(settings, [&](const auto& it) { return it.first == flag; });
  }
};

// `options.save`, completed with what the target asks of the files and with the progress callback.
SaveOptions SaveOptionsOf(const Options& options);

}  // namespace onnxmill::internal
