#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "io/file_system.h"
#include "io/wire/file_plan.h"
#include "toolkit/base/resources.h"

namespace onnxmill::internal::io {

struct FileToWrite {
  const FilePlan* plan;
  std::string path;      // Must not exist yet.
  int permissions = -1;  // The usual ones, if negative.
};

struct WriteOptions {
  // Whether the files must survive a power cut.
  bool durable = true;
  std::function<void(int64_t bytes_done, int64_t bytes_total)> progress;
};

// Reads or computes each piece once, a slab at a time on all threads, and writes it at its offset.
// It fails if an input file changed meanwhile. The caller removes what a failure leaves.
absl::Status WriteFiles(const std::vector<FileToWrite>& files, const WriteOptions& options,
                        FileSystem& file_system, Resources& resources);

}  // namespace onnxmill::internal::io
