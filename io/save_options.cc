#include "io/save_options.h"

#include <bit>
#include <climits>

#include "toolkit/base/status.h"

namespace onnxmill::internal {

std::string_view StepName(SaveStep step) {
  switch (step) {
    case SaveStep::kExternalInitializers:
      return "external-initializers";
    case SaveStep::kExternalConstants:
      return "external-constants";
    case SaveStep::kExternalSmallTensors:
      return "external-small-tensors";
    case SaveStep::kSplitMetadata:
      return "split-metadata";
    case SaveStep::kStripMetadata:
      return "strip-metadata";
  }
  return "";
}

absl::Status ValidateSaveOptions(const SaveOptions& options) {
  if (options.max_proto_size <= 0 || options.max_proto_size > INT_MAX) {
    return UsageError("--max-proto-size must be from 1 to ", INT_MAX,
                      " bytes, the most that protobuf can read");
  }
  if (options.shard_size < 0) return UsageError("--shard-size can't be negative");
  const bool power_of_two = std::has_single_bit(static_cast<uint64_t>(options.align));
  if (options.align != 0 && (!power_of_two || options.align < 0 || options.align > 64 << 20)) {
    return UsageError("--align must be a power of two up to 64MiB, such as 4096 or 64KiB");
  }
  if (options.external_data != ExternalData::kNever) return absl::OkStatus();
  if (options.shard_size != 0 || options.weights_format != WeightsFormat::kRaw) {
    return UsageError(options.shard_size != 0 ? "--shard-size" : "--weights-format safetensors",
                      " needs a data file; leave out --external-data never");
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
