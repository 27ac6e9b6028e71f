#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "io/file_system.h"

namespace onnxmill::internal::io {

// What a save is about to do to a folder, so that another run can clear up after a kill.
struct Journal {
  // A file to remove if no model needs it, and if the name still stands for the same file.
  struct Candidate {
    std::string name;
    uint64_t inode = 0;
    int64_t size = 0;
    int64_t modified_ns = 0;

    static Candidate Of(std::string name, const FileInfo& info) {
      return {std::move(name), info.id.inode, info.size, info.modified_ns};
    }
    bool operator==(const Candidate&) const = default;
  };

  std::vector<std::string> models;
  std::vector<Candidate> candidates;
};

std::string FormatJournal(const Journal& journal);
// Skips lines that a crash cut short. Fails only on the journal of a newer version.
absl::StatusOr<Journal> ParseJournal(std::string_view text);

}  // namespace onnxmill::internal::io
