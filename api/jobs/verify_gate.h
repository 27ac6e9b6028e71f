#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "api/jobs/pass_runner.h"

namespace onnxmill::internal {

// Judges a result: the file at `path`, or the model in memory if that is empty.
using Gate = std::function<absl::Status(const std::string& path)>;
// Hands over a result, if the gate lets it.
using Delivery = absl::FunctionRef<absl::Status(const Model&, const Gate&)>;

// --verify: runs the passes on `model` and delivers the result only if it matches. Otherwise finds
// the pass at fault, and fails or, under rollback, starts over without that pass.
absl::Status RunVerified(PassRunner& runner, std::unique_ptr<Model>& model, const Options& options,
                         Report& report, Delivery deliver);

}  // namespace onnxmill::internal
