#include "runtime/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr char kOwnLibrary[] = "libonnxruntime.so.1";
// Its name in a package, where it must not be mistaken for a copy that the process has loaded.
constexpr char kBundledLibrary[] = "libonnxruntime-onnxmill.so.1";
// That of ONNX Runtime 1.14, which has every function that we call.
constexpr uint32_t kApiVersion = 14;

// Failures come back as statuses too, so the log is for debugging alone.
void Relay(void*, OrtLoggingLevel, const char*, const char*, const char*, const char* message) {
  Log(LogLevel::kDebug, absl::StrCat("ONNX Runtime: ", message));
}

absl::Status Load(const std::string& path, OrtLibrary& library) {
  // Given a bare name, dlopen would search the system's folders, not the current one.
  const std::string name =
      path.empty() ? kOwnLibrary : absl::StrCat(absl::StrContains(path, '/') ? "" : "./", path);
  const auto failure = [&](std::string_view cause) {
    return IoError("can't use ", name, " as ONNX Runtime: ", cause,
                   "; give --runtime-lib the path of a libonnxruntime.so of version 1.14 or later");
  };
  // Recent releases send telemetry from the moment they load, before the API could turn it off.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/1);
  void* handle = path.empty() ? dlopen(kBundledLibrary, RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (!handle) handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) return failure(dlerror());
  const auto get_base = reinterpret_cast<const OrtApiBase* (*)()>(dlsym(handle, "OrtGetApiBase"));
  if (!get_base) return failure("it is some other library");
  library.version = get_base()->GetVersionString();
  library.api = get_base()->GetApi(kApiVersion);
  if (!library.api) return failure("its version is " + library.version);

  const OrtApi& api = *library.api;
  absl::Status status = library.Check(api.CreateEnvWithCustomLogger(
      Relay, nullptr, ORT_LOGGING_LEVEL_WARNING, "onnxmill", &library.environment));
  if (status.ok()) status = library.Check(api.DisableTelemetryEvents(library.environment));
  if (status.ok()) status = library.Check(api.GetAllocatorWithDefaultOptions(&library.allocator));
  return status.ok() ? status : failure(status.message());
}

}  // namespace

absl::StatusOr<OrtLibrary*> OrtLibrary::Get(const std::string& path) {
  static std::mutex mutex;
  // Never destroyed: ONNX Runtime's own statics may be gone by then.
  static auto& loaded = *new std::map<std::string, std::unique_ptr<OrtLibrary>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<OrtLibrary>& known = loaded[path];
  if (!known) {
    auto library = std::make_unique<OrtLibrary>();
    MILL_RETURN_IF_ERROR(Load(path, *library));
    known = std::move(library);
  }
  return known.get();
}

absl::Status OrtLibrary::Check(OrtStatus* status) const {
  if (!status) return absl::OkStatus();
  const std::string message =
      absl::StrReplaceAll(absl::StripAsciiWhitespace(api->GetErrorMessage(status)), {{"\n", " "}});
  api->ReleaseStatus(status);
  if (absl::StrContains(message, "bad_alloc")) return IoError("ONNX Runtime is out of memory");
  return ModelError("ONNX Runtime says: ", message);
}

}  // namespace onnxmill::internal

#ifdef __SANITIZE_ADDRESS__
// ONNX Runtime never frees what it finds out about the processor, nor a library of custom operators
// its domain.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:cpuinfo_\nleak:CreateCustomOpDomain";
}
#endif
