#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "passes/goal.h"
#include "passes/precision/flow.h"
#include "passes/precision/support.h"
#include "toolkit/pass/pass.h"

// The analyses that keep steps in float32, in the order in which to run them. Each takes linear
// time, and none reads a weight but KeepExtremes.
namespace onnxmill::internal::precision {

// What the numbers in a value are made from.
enum class Origin {
  kConstants,    // Scalars and vectors. A matrix counts as data.
  kSmallCounts,  // Roots and logarithms of counts.
  kCounts,       // Wide integers and constants: positions, sizes, loop counters.
  kData,
};
using Origins = ValueTable<Origin>;
Origins FindOrigins(Flow& flow);

// Fails on a name that is neither a known operator nor one of the model's.
absl::Status CheckOperatorNames(std::string_view flag, const std::vector<std::string>& operators,
                                const Model& model);

// What --exclude and --exclude-ops name. A name that can match nothing is an error.
absl::Status KeepExcluded(Flow& flow, const Goal& goal, const std::vector<std::string>& operators);

// Quantized operators, and the arithmetic on their scales.
void KeepQuantized(Flow& flow);

// Arithmetic on counts, and what leads to an index, a size, a coordinate or an angle.
void KeepExact(Flow& flow, const Origins& origins);

// What lies between a square, a sum, an exponential or an epsilon and the root, quotient or
// logarithm that brings it back into range: above all, norms that are spelled out. Returns the
// values that are such a statistic.
ValueTable<bool> KeepStatistics(Flow& flow, const Origins& origins);

// What leads into any other quotient by a computed value, an inverse trigonometric function or a
// Fourier transform.
void KeepQuotients(Flow& flow, const Origins& origins, const ValueTable<bool>& is_statistic);

// What meets a constant too large or too small for the half type, until it is back in range.
absl::Status KeepExtremes(Flow& flow, Resources& resources);

// What meets a value that the calibration samples drive out of range. Does nothing without samples.
absl::Status KeepMeasuredExtremes(Flow& flow, PassContext& context);

// In a model that is mixed already, what lies between a Cast up and a Cast back down.
void KeepAuthorsChoice(Flow& flow);

// All of these but the first and the last, and what the target wants kept.
absl::Status KeepHazards(Flow& flow, const FloatSupport& support, PassContext& context);

}  // namespace onnxmill::internal::precision
