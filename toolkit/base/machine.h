// How much of the machine this process may use. In a container or a batch job, the quotas of its
// control groups (cgroups, version 1 or 2) allow less than the machine has.

#pragma once

#include <cstdint>
#include <string>

namespace onnxmill::internal {

// `root` is the folder that holds proc/ and the mounted groups.

// The cores that it may run on, but no more than its quota of CPU time, rounded up.
int UsableCores(const std::string& root = "");
// In bytes.
int64_t UsableMemory(const std::string& root = "");

}  // namespace onnxmill::internal
