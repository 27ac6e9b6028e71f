#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options/options.h"

namespace onnxmill::internal {

struct ZooMember {
  std::string name;
  std::string path;
  Options options;  // The zoo's, with what a manifest adds.
};

// The models under folders, in manifests, or named outright, sorted by name. Their options are
// known to be sound. Two of one name are a usage error.
absl::StatusOr<std::vector<ZooMember>> FindMembers(const std::vector<std::string>& sources,
                                                   const Options& options);

// Reads a manifest. Its paths start from its own folder.
absl::StatusOr<std::vector<ZooMember>> ReadManifest(const std::string& path,
                                                    const Options& options);

}  // namespace onnxmill::internal
