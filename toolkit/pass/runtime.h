#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

class Session {
 public:
  virtual ~Session() = default;
  // Returns the model's outputs, in order. An output that is not a tensor is an error.
  virtual absl::StatusOr<std::vector<Tensor>> Run(const std::vector<NamedTensor>& inputs) = 0;
};

// Runs models exactly as they are written. A model that it can't run is a ModelError.
class Runtime {
 public:
  virtual ~Runtime() = default;
  // The session does not refer to `model` afterwards.
  virtual absl::StatusOr<std::unique_ptr<Session>> Open(const Model& model) = 0;
};

}  // namespace onnxmill::internal
