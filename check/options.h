#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "runtime/options.h"

namespace onnxmill::internal {

struct VerifyOptions {
  // Sample inputs to use in place of generated ones.
  std::string data;
  // Sizes for the dynamic dimensions of these names.
  std::map<std::string, int64_t> dims;
  uint64_t seed = 0;
  // The relative L2 error that an output may have. By default, one that suits the precision.
  std::optional<double> tolerance;
  // An output also passes if no element is off by more than this.
  std::optional<double> absolute_tolerance;
  // Further bounds, for outputs that hold logits or embeddings: see RowDifference.
  std::optional<double> min_top1;
  std::optional<double> max_kl;
  std::optional<double> min_cosine;
};

struct ZooOptions {
  std::string filter;  // A valid RE2 pattern, or empty.
  int jobs = 1;
  double timeout_seconds = 1800;
  int64_t memory_limit = 0;  // 0 stands for the machine's memory, divided among the jobs.
  int shard_index = 0;       // From 0.
  int shard_count = 1;
  bool latency = false;
  std::string baseline;
  bool update_baseline = false;
  bool merge = false;  // The operands are the JSON reports of shards.
};

struct CheckOptions {
  // What `optimize` and `convert` do about verifying their result.
  enum class Policy { kOff, kStrict, kRollback };

  RuntimeOptions runtime;
  std::string calibration;
  std::optional<Policy> policy;  // By default kOff, but kStrict in a zoo.
  bool writes_reproducer = true;
  bool latency = false;  // Whether they time the input and the result.
  VerifyOptions verify;
  // Results are looked up by Options::settings, which must then describe every other option.
  std::string cache_dir;
  ZooOptions zoo;
};

}  // namespace onnxmill::internal
