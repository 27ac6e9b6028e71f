#include "runtime/worker/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <mutex>
#include <utility>

namespace onnxmill::internal {
namespace {

// A Loop may log in each of its rounds.
constexpr size_t kMostLogLines = 1000;

std::mutex log_mutex;
std::vector<std::string> log_lines;

void Record(void*, OrtLoggingLevel, const char*, const char*, const char*, const char* message) {
  const std::lock_guard lock(log_mutex);
  if (log_lines.size() < kMostLogLines) log_lines.emplace_back(message);
}

}  // namespace

void OrtLibrary::Load(const std::string& path) {
  // Recent releases send telemetry from the moment they load, before the API could turn it off.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/1);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) throw Refusal(dlerror());
  const auto get_base = reinterpret_cast<const OrtApiBase* (*)()>(dlsym(handle, "OrtGetApiBase"));
  if (!get_base) throw Refusal("it is some other library");
  version = get_base()->GetVersionString();
  api = get_base()->GetApi(kOrtApiVersion);
  if (!api) throw Refusal("its version is " + version);
  Check(api->CreateEnvWithCustomLogger(Record, nullptr, ORT_LOGGING_LEVEL_WARNING, "onnxmill",
                                       &environment));
  Check(api->DisableTelemetryEvents(environment));
  Check(api->GetAllocatorWithDefaultOptions(&allocator));
}

void OrtLibrary::Check(OrtStatus* status) const {
  if (!status) return;
  const OrtOwned<OrtStatus> owner(status, api->ReleaseStatus);
  const char* message = api->GetErrorMessage(status);
  throw Refusal(*message ? message : "it failed");
}

std::vector<std::string> TakeLog() {
  const std::lock_guard lock(log_mutex);
  return std::exchange(log_lines, {});
}

}  // namespace onnxmill::internal

#ifdef ONNXMILL_THREAD_SANITIZER
// ONNX Runtime is not instrumented, so the sanitizer can't see how its thread pool synchronizes.
extern "C" const char* __tsan_default_suppressions() { return "race:libonnxruntime"; }
#endif
