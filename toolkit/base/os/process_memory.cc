#include "toolkit/base/os/process_memory.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace onnxmill::internal {
namespace {

// The first line of /proc/PID/FILE that starts with `prefix`, without that.
std::string FindLine(int pid, std::string_view file, std::string_view prefix) {
  std::FILE* stream = std::fopen(absl::StrCat("/proc/", pid, "/", file).c_str(), "re");
  if (!stream) return "";
  std::string found;
  for (char line[256]; found.empty() && std::fgets(line, sizeof line, stream);) {
    if (std::string_view(line).starts_with(prefix)) found = line + prefix.size();
  }
  std::fclose(stream);
  return found;
}

}  // namespace

int64_t PrivateMemory(int pid) {
  std::string line = FindLine(pid, "statm", "");
  char* next = line.data();
  int64_t pages[3] = {};  // All, resident, and resident from files.
  for (int64_t& count : pages) count = std::strtoll(next, &next, 10);
  return (pages[1] - pages[2]) * sysconf(_SC_PAGESIZE);
}

int64_t PeakResidentMemory(int pid) {
  return std::strtoll(FindLine(pid, "status", "VmHWM:").c_str(), nullptr, 10) * 1024;
}

}  // namespace onnxmill::internal
