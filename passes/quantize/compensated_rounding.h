#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/quantize/input_statistics.h"
#include "toolkit/pass/calibration.h"
#include "toolkit/tensor/quantized.h"

// Rounds a matrix W to the Q that makes X * Q closest to F * W, for the X and F of InputStatistics.
// This is GPTQ, with the target of GPTAQ and Qronos where F is known.
//
// With the Cholesky factor L * transpose(L) of the damped transpose(X) * X, the error is, but for a
// constant, the norm of
//
//   transpose(L) * (W - Q) + Z,    where Z = inverse(L) * transpose(X) * (F - X) * W.
//
// Row k of that depends only on the rows of Q from k on. So the rows are rounded from the last to
// the first, each to the value that cancels what the rounded ones left in its row. The channels are
// sorted so that the largest are rounded first, while most others can still make up for them: the
// blocks among themselves, and the channels within each. As a block stays together, its scale can
// be searched when its turn comes, and the result needs no table of groups.
namespace onnxmill::internal {

// Transposed, so with a row for each column of the matrix.
struct RoundedRows {
  Tensor codes;
  Tensor scales;
  Tensor zero_points;  // Only for kAsymmetric.
};

// Side by side along an axis.
RoundedRows Joined(const std::vector<RoundedRows>& parts, int axis);

// `matrix` has the rows that `inputs` describes, and starts at a block. It will multiply those
// inputs times `factors`. With `has_other_uses`, as a table that is also looked up has, Q stays
// closer to W itself. The results go to the calibration's store as they come. Gives nothing if the
// inputs tell nothing, as where they were all zero.
absl::StatusOr<std::optional<RoundedRows>> RoundWithCompensation(
    const Tensor& matrix, const std::vector<float>& factors, const BlockScheme& scheme,
    const InputStatistics& inputs, bool has_other_uses, Calibration& calibration,
    Resources& resources);

}  // namespace onnxmill::internal
