#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onnxmill {

struct Report {
  struct File {
    std::string path;
    int64_t bytes = 0;
  };

  // What the command prints, without --json and with it.
  std::string text;
  std::string json;
  std::vector<std::string> warnings;
  // Those that were written, or that a plan would write.
  std::vector<File> files;
};

struct Verification {
  enum class Verdict { kMatch, kMismatch, kInconclusive };

  Verdict verdict = Verdict::kInconclusive;
  std::string reason;  // Empty for a match.
  Report report;
};

struct Comparison {
  bool is_same = false;
  Report report;
};

}  // namespace onnxmill
