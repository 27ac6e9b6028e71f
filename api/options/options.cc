#include "api/options/options.h"

namespace onnxmill::internal {
namespace {

// WebAssembly has 4 GB, and holds the .onnx file twice while it loads it.
constexpr int64_t kLargestProtoInBrowser = int64_t{1} << 30;

}  // namespace

SaveOptions SaveOptionsOf(const Options& options) {
  SaveOptions save = options.save;
  save.for_browser = options.passes.goal.target->runs_in_browser;
  if (save.for_browser && !options.Names("max-proto-size") &&
      save.external_data != ExternalData::kNever)
    save.max_proto_size = kLargestProtoInBrowser;
  if (options.progress) {
    save.progress = [progress = options.progress](int64_t done, int64_t total) {
      progress("saving", done, total);
    };
  }
  return save;
}

}  // namespace onnxmill::internal
