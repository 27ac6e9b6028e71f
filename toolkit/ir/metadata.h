#pragma once

#include <string>
#include <utility>
#include <vector>

namespace onnxmill::internal {

// What a part of a model carries beside its meaning.
struct Metadata {
  std::string doc;
  std::vector<std::pair<std::string, std::string>> properties;
  // The serialized fields of the part's proto that the IR has no place for, known to us or not.
  std::string unmodelled;

  bool operator==(const Metadata&) const = default;
};

}  // namespace onnxmill::internal
