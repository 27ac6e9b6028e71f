// Takes the command's small objects from mimalloc. A graph is millions of them, which passes free
// and allocate in no order. glibc then scatters new nodes over the whole heap, and spends a quarter
// of a run on merging the gaps; mimalloc fills one page after another. Buffers stay with glibc,
// which gives them back to the system sooner. The libraries leave the choice to their host.

#include <mimalloc.h>

#include <cstdlib>
#include <new>

#include "toolkit/base/os/program.h"

// A sanitizer brings an allocator of its own.
#ifndef NDEBUG_SANITIZER

namespace {

constexpr size_t kLargestSmallObject = 1024;

// Huge pages would add 4 MiB to the smallest job. mimalloc reads this option as it is loaded.
void DeclineHugePages() { mi_option_disable(mi_option_allow_thp); }
__attribute__((used,
               section(".preinit_array"))) void (*const kBeforeLibraries)() = DeclineHugePages;

// It then forbids them to the whole process, and so to ONNX Runtime's, which inherits that.
__attribute__((constructor)) void LeaveHugePagesToOthers() { onnxmill::internal::AllowHugePages(); }

}  // namespace

void* operator new(size_t size) {
  void* memory = size <= kLargestSmallObject ? mi_malloc(size) : std::malloc(size);
  if (!memory) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept {
  mi_is_in_heap_region(memory) ? mi_free(memory) : std::free(memory);
}

void operator delete(void* memory, size_t) noexcept { operator delete(memory); }

#endif
