#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Other programs, and the sockets that lead to them. Processes go by their ids.
namespace onnxmill::internal {

int CurrentProcess();

// The two ends of a stream. No program that is started inherits them.
absl::StatusOr<std::array<int, 2>> MakeSocketPair();
void CloseSocket(int socket);

// These start a program under `name`, with `socket` as its standard input. Unlike a fork, that is
// safe in a process with threads and costs none of its memory.
absl::StatusOr<int> Spawn(const std::string& path, std::string name, int socket);
// `image` is the contents of its file. Some systems forbid this.
absl::StatusOr<int> SpawnFromMemory(std::string_view image, const std::string& name, int socket);

struct ProcessEnding {
  int exit_status = 0;
  std::string signal;  // Such as "11 (Segmentation fault)". Empty if it exited by itself.
  // Unless we did it, that is the system's last resort against a want of memory.
  bool was_killed = false;
  bool lost_mapped_file = false;
};

// For a child, and only until it has given an answer. Nothing if that still runs and we are not to
// wait. Where the host has reaped the child itself, it counts as having exited with 0.
std::optional<ProcessEnding> Reap(int child, bool waits);
void KillProcess(int child);

}  // namespace onnxmill::internal
