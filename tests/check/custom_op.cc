// A library for --custom-ops. test.Twice doubles a tensor of two floats; test.Half copies the first
// of them, and leaves the second unwritten. The variable TEST_CRASH makes it crash: in every "run",
// in a run on a "negative" first element, or whenever a session opens, which is at any "load" of it
// but a process's first.
//
// Given as --runtime-lib, it has a version that tells whether telemetry was off when it loaded.

#include <cstdlib>
#include <string_view>

#include "onnxruntime/core/session/onnxruntime_c_api.h"

namespace {

constexpr uint32_t kApiVersion = 14;
const OrtApi* api = nullptr;

void Check(OrtStatus* status) {
  if (status) std::abort();
}

const char* const telemetry = std::getenv("ORT_DISABLE_TELEMETRY") ? "silent" : "talkative";

void CrashIfAskedAt(std::string_view moment) {
  const char* asked = std::getenv("TEST_CRASH");
  if (asked && asked == moment) std::abort();
}

template <int kWritten, int kFactor>
void Compute(void*, OrtKernelContext* context) {
  const int64_t size = 2;
  const OrtValue* input = nullptr;
  OrtValue* output = nullptr;
  void* from = nullptr;
  void* to = nullptr;
  Check(api->KernelContext_GetInput(context, 0, &input));
  Check(api->KernelContext_GetOutput(context, 0, &size, 1, &output));
  Check(api->GetTensorMutableData(const_cast<OrtValue*>(input), &from));
  Check(api->GetTensorMutableData(output, &to));
  CrashIfAskedAt("run");
  if (*static_cast<float*>(from) < 0) CrashIfAskedAt("negative");
  for (int64_t i = 0; i < kWritten; ++i)
    static_cast<float*>(to)[i] = kFactor * static_cast<float*>(from)[i];
}

OrtCustomOp Twice() {
  OrtCustomOp op = {};
  op.version = kApiVersion;
  op.CreateKernel = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*) -> void* {
    return static_cast<void*>(&api);
  };
  op.GetName = [](const OrtCustomOp*) { return "Twice"; };
  op.GetExecutionProviderType = [](const OrtCustomOp*) -> const char* { return nullptr; };
  op.GetInputType = op.GetOutputType = [](const OrtCustomOp*, size_t) {
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  };
  op.GetInputTypeCount = op.GetOutputTypeCount = [](const OrtCustomOp*) -> size_t { return 1; };
  op.GetInputCharacteristic =
      op.GetOutputCharacteristic = [](const OrtCustomOp*, size_t) { return INPUT_OUTPUT_REQUIRED; };
  op.GetInputMemoryType = [](const OrtCustomOp*, size_t) { return OrtMemTypeDefault; };
  op.GetVariadicInputMinArity = op.GetVariadicOutputMinArity = op.GetVariadicInputHomogeneity =
      op.GetVariadicOutputHomogeneity = [](const OrtCustomOp*) { return 1; };
  op.KernelCompute = Compute<2, 2>;
  op.KernelDestroy = [](void*) {};
  return op;
}

OrtCustomOp Half() {
  OrtCustomOp op = Twice();
  op.GetName = [](const OrtCustomOp*) { return "Half"; };
  op.KernelCompute = Compute<1, 1>;
  return op;
}

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  if (api) CrashIfAskedAt("load");
  api = base->GetApi(kApiVersion);
  static OrtCustomOpDomain* const domain = [] {
    static const OrtCustomOp twice = Twice();
    static const OrtCustomOp half = Half();
    OrtCustomOpDomain* made = nullptr;
    Check(api->CreateCustomOpDomain("test", &made));
    Check(api->CustomOpDomain_Add(made, &twice));
    Check(api->CustomOpDomain_Add(made, &half));
    return made;
  }();
  return api->AddCustomOpDomain(options, domain);
}

const OrtApiBase* OrtGetApiBase() noexcept {
  static const OrtApiBase base = {[](uint32_t) noexcept -> const OrtApi* { return nullptr; },
                                  []() noexcept { return telemetry; }};
  return &base;
}
