// A library for --custom-ops: test.Twice doubles a tensor of two floats.

#include <cstdlib>

#include "onnxruntime/core/session/onnxruntime_c_api.h"

namespace {

constexpr uint32_t kApiVersion = 14;
const OrtApi* api = nullptr;

void Check(OrtStatus* status) {
  if (status) std::abort();
}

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
  for (int64_t i = 0; i < size; ++i) static_cast<float*>(to)[i] = 2 * static_cast<float*>(from)[i];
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
  op.KernelCompute = Compute;
  op.KernelDestroy = [](void*) {};
  return op;
}

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  api = base->GetApi(kApiVersion);
  static OrtCustomOpDomain* const domain = [] {
    static const OrtCustomOp twice = Twice();
    OrtCustomOpDomain* made = nullptr;
    Check(api->CreateCustomOpDomain("test", &made));
    Check(api->CustomOpDomain_Add(made, &twice));
    return made;
  }();
  return api->AddCustomOpDomain(options, domain);
}
