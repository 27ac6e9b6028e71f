#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

// By the name of a masked Softmax's input, or of a mask among the model's: a score so low that all
// below it may be taken for it.
using ScoreFloors = absl::flat_hash_map<std::string, float>;

// Exports hide a score by adding -10,000 or the lowest float, and a grid that reached so far down
// would have one code for all the scores that count. This replaces such constants by the least that
// still hides: if the scores span -8 to 12 on the samples, a mask of -3e38 becomes one of -41.
// A constant stays if what it goes into is read by anything but Softmax in the end, and all stay
// if the outputs on the samples would change.
absl::StatusOr<ScoreFloors> NarrowMasks(Model& model, PassContext& context);

// Masks are also made by casting floats to bool, as in Cast(1 - mask). On an integer processor that
// difference may come out one code above 0, which is true. This turns each such Cast into |x| > t,
// where t is half of the least magnitude, other than 0, that x has on the samples; or half of
// `least_width`, the range that x will get, if it is always 0.
absl::Status LoosenTestsForZero(Model& model, float least_width, PassContext& context);

}  // namespace onnxmill::internal
