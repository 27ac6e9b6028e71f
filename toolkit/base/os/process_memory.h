#pragma once

#include <cstdint>

namespace onnxmill::internal {

// These are in bytes, and 0 for a process that has ended.

// Resident memory that no file backs. Mapped weights don't count: the system can drop them.
int64_t PrivateMemory(int pid);
// The most that it has had resident. getrusage would count the process that started it too.
int64_t PeakResidentMemory(int pid);

}  // namespace onnxmill::internal
