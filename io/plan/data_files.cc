#include "io/plan/data_files.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "io/metadata/sidecar.h"
#include "io/plan/safetensors.h"

namespace onnxmill::internal::io {
namespace {

constexpr std::string_view kRawExtension = ".data";
constexpr std::string_view kSafetensorsExtension = ".safetensors";
constexpr std::string_view kBrowserEnding = "_data";

// A runtime maps large tensors, so they start on a page; for small ones that would waste the file.
int64_t AlignmentOf(const Tensor& tensor, const SaveOptions& options) {
  if (options.align != 0) return std::max<int64_t>(options.align, BitWidth(tensor.type()) / 8);
  return tensor.byte_size() >= 64 << 10 ? 4096 : 64;
}

DataFiles PlanRawFiles(const std::vector<DataEntry>& tensors, const SaveOptions& options) {
  DataFiles data;
  for (const auto& [name, tensor] : tensors) {
    const int64_t used = data.files.empty() ? 0 : data.files.back().size;
    int64_t offset = AlignUp(used, AlignmentOf(tensor, options));
    const int64_t ceiling = options.largest_data_file();
    const bool overflows = ceiling != 0 && offset + tensor.byte_size() > ceiling;
    if (data.files.empty() || overflows) {
      data.files.emplace_back();
      offset = 0;
    }
    data.files.back().size = offset;
    data.files.back().Append(tensor);
    data.places.push_back({data.files.size() - 1, offset});
  }
  return data;
}

// Takes `separator` and the digits after it off the end of `text`.
bool ConsumeCounter(std::string_view separator, size_t least_digits, std::string_view& text) {
  const size_t length = text.size();
  while (!text.empty() && absl::ascii_isdigit(text.back())) text.remove_suffix(1);
  return length - text.size() >= least_digits && absl::ConsumeSuffix(&text, separator);
}

}  // namespace

DataFiles PlanDataFiles(const std::vector<DataEntry>& tensors, const std::string& stem,
                        const SaveOptions& options) {
  const bool raw = options.weights_format == WeightsFormat::kRaw;
  DataFiles data = raw ? PlanRawFiles(tensors, options) : PlanSafetensors(tensors, options);
  const size_t count = data.files.size();
  for (size_t i = 0; i < count; ++i) {
    data.files[i].name = DataFileName(stem, i, count, options);
  }
  return data;
}

std::string DataFileName(std::string_view stem, size_t index, size_t count,
                         const SaveOptions& options) {
  const bool raw = options.weights_format == WeightsFormat::kRaw;
  if (raw && options.for_browser)
    return absl::StrCat(stem, kBrowserEnding, index > 0 ? absl::StrCat("_", index) : "");
  return absl::StrCat(stem, count > 1 ? absl::StrFormat(".%05d-of-%05d", index + 1, count) : "",
                      raw ? kRawExtension : kSafetensorsExtension);
}

std::string_view StemOfBrowserData(std::string_view name) {
  if (std::string_view rest = name; ConsumeCounter("_", 1, rest)) name = rest;
  return absl::ConsumeSuffix(&name, kBrowserEnding) ? name : "";
}

std::string_view StemOfCompanion(std::string_view name) {
  if (absl::ConsumeSuffix(&name, kSidecarExtension)) return name;
  if (!absl::ConsumeSuffix(&name, kRawExtension) &&
      !absl::ConsumeSuffix(&name, kSafetensorsExtension)) {
    return "";
  }
  std::string_view stem = name;
  return ConsumeCounter("-of-", 5, stem) && ConsumeCounter(".", 5, stem) ? stem : name;
}

}  // namespace onnxmill::internal::io
