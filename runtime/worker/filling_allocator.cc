#include "runtime/worker/filling_allocator.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "runtime/worker/protocol.h"

namespace onnxmill::internal {
namespace {

// As in ONNX Runtime's own allocator. Some kernels read a little past the end.
constexpr size_t kAlignment = 64;
constexpr size_t kOverrun = 64;

// There is one session at a time.
uint8_t current_fill = 0;
OrtMemoryInfo* memory_info = nullptr;
OrtAllocator allocator = {};

void* Allocate(OrtAllocator*, size_t size) {
  void* memory = nullptr;
  if (posix_memalign(&memory, kAlignment, size + kOverrun) != 0) _exit(kWorkerOutOfMemory);
  return std::memset(memory, current_fill, size + kOverrun);
}

void Register(const OrtLibrary& ort) {
  ort.Check(ort.api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory_info));
  allocator.version = kOrtApiVersion;
  allocator.Alloc = Allocate;
  allocator.Free = [](OrtAllocator*, void* memory) { std::free(memory); };
  allocator.Info = [](const OrtAllocator*) -> const OrtMemoryInfo* { return memory_info; };
  ort.Check(ort.api->RegisterAllocator(ort.environment, &allocator));
}

}  // namespace

void UseFilledMemory(const OrtLibrary& ort, uint8_t fill, OrtSessionOptions* options) {
  if (!memory_info) Register(ort);
  current_fill = fill;
  ort.Check(ort.api->AddSessionConfigEntry(options, "session.use_env_allocators", "1"));
  // Only in this mode does no node get the buffer of a tensor that is dead, with its old contents.
  // With one thread, ONNX Runtime would fall back to the other mode.
  ort.Check(ort.api->SetSessionExecutionMode(options, ORT_PARALLEL));
  ort.Check(ort.api->SetInterOpNumThreads(options, 2));
  ort.Check(ort.api->AddSessionConfigEntry(options, "session.inter_op.allow_spinning", "0"));
}

}  // namespace onnxmill::internal
