#include "toolkit/base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace onnxmill::internal {
namespace {

using Words = std::vector<std::string>;

// None for a file that can't be read.
Words LinesOf(const std::string& path) {
  std::ifstream file(path);
  Words lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

// A word of a file of one line, unless it is missing or says "no limit", as "max" and -1 do.
std::optional<int64_t> LimitIn(const std::string& path, size_t word = 0) {
  const Words lines = LinesOf(path);
  if (lines.empty()) return std::nullopt;
  const Words words = absl::StrSplit(lines[0], ' ');
  int64_t limit = 0;
  if (word >= words.size() || !absl::SimpleAtoi(words[word], &limit) || limit <= 0)
    return std::nullopt;
  return limit;
}

bool Lists(std::string_view list, std::string_view item) {
  const Words items = absl::StrSplit(list, ',');
  return std::ranges::count(items, item) > 0;
}

// The process's group in the hierarchy of `controller`, from lines like "4:cpu,cpuacct:/jobs/7".
// The one hierarchy of version 2 has the empty name.
std::optional<std::string> OwnGroup(const std::string& root, std::string_view controller) {
  for (const std::string& line : LinesOf(root + "/proc/self/cgroup")) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && Lists(fields[1], controller)) return fields[2];
  }
  return std::nullopt;
}

// A mount shows the groups from `top` down. In a container, that is often its own group alone.
struct Mount {
  std::string top;
  std::string folder;
  bool is_version_2 = false;
};

// From lines like "37 36 0:33 /top /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu".
std::vector<Mount> MountsOf(const std::string& root, std::string_view controller) {
  std::vector<Mount> mounts;
  for (const std::string& line : LinesOf(root + "/proc/self/mountinfo")) {
    const std::pair<std::string_view, std::string_view> halves = absl::StrSplit(line, " - ");
    const Words place = absl::StrSplit(halves.first, ' ');
    const Words kind = absl::StrSplit(halves.second, ' ');
    if (place.size() < 5 || kind.size() < 3) continue;
    Mount mount{.is_version_2 = kind[0] == "cgroup2"};
    if ((mount.is_version_2 || (kind[0] == "cgroup" && Lists(kind[2], controller))) &&
        absl::CUnescape(place[3], &mount.top) && absl::CUnescape(place[4], &mount.folder))
      mounts.push_back(std::move(mount));
  }
  return mounts;
}

// The folders of the process's group and of the groups above it, whose quotas all apply.
Words GroupFolders(const std::string& root, std::string_view controller) {
  Words folders;
  for (const Mount& mount : MountsOf(root, controller)) {
    const std::optional<std::string> group = OwnGroup(root, mount.is_version_2 ? "" : controller);
    if (!group) continue;
    const Words steps = absl::StrSplit(*group, '/', absl::SkipEmpty());
    const Words top = absl::StrSplit(mount.top, '/', absl::SkipEmpty());
    auto [step, rest_of_top] = std::ranges::mismatch(steps, top);
    const bool is_shown = rest_of_top == top.end() && (step == steps.end() || *step != "..");
    if (!is_shown) continue;
    folders.push_back(root + mount.folder);
    for (; step != steps.end(); ++step) folders.push_back(absl::StrCat(folders.back(), "/", *step));
  }
  return folders;
}

}  // namespace

int UsableCores(const std::string& root) {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  const auto heed = [&](std::optional<int64_t> quota, std::optional<int64_t> period) {
    if (quota && period) cores = std::min(cores, (*quota - 1) / *period + 1);
  };
  for (const std::string& folder : GroupFolders(root, "cpu")) {
    heed(LimitIn(folder + "/cpu.max"), LimitIn(folder + "/cpu.max", 1));
    heed(LimitIn(folder + "/cpu.cfs_quota_us"), LimitIn(folder + "/cpu.cfs_period_us"));
  }
  return static_cast<int>(cores);
}

int64_t UsableMemory(const std::string& root) {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::string& folder : GroupFolders(root, "memory")) {
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"})
      bytes = std::min(bytes, LimitIn(folder + file).value_or(bytes));
  }
  return bytes;
}

}  // namespace onnxmill::internal
