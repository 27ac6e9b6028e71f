#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "passes/family.h"
#include "passes/quantize/options.h"
#include "passes/quantize/weights.h"
#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

// Below this, the added nodes cost more time than the smaller weight saves.
inline constexpr int64_t kDefaultMinElements = 4096;

struct QuantizeRequest {
  QuantizeOptions options;
  Goal goal;

  bool Compensates(const PassContext& context) const {
    return context.calibration && options.rounding != Rounding::kNearest;
  }
};

// One way to quantize, for one run of a pass.
class Method {
 public:
  virtual ~Method() = default;

  // For messages: "int8", "4 bits in blocks of 32".
  virtual std::string name() const = 0;
  virtual int64_t default_min_elements() const { return kDefaultMinElements; }
  // Whether it also quantizes the constants that are no layer's weights.
  virtual bool takes_all_constants() const { return false; }
  // Why the uses of a weight don't suit this method, or "". Reads no elements.
  virtual std::string Refusal(const Weight& weight, ShapeAnalysis& shapes) const = 0;
  virtual int64_t LeastOpset(const Weight& weight, ShapeAnalysis& shapes) const = 0;

  // Rewrites the float model into an equal one that quantizes better. Returns the number of
  // changes, after which the weights are found anew.
  virtual absl::StatusOr<int64_t> Prepare(Model&, const std::vector<Weight*>&, PassContext&) {
    return 0;
  }
  // Reads the weights and calibrates. It fills in `format` and `quantized`, or else `refusal`.
  virtual absl::Status Study(const Model& model, const std::vector<Weight*>& weights,
                             PassContext& context) = 0;
  // A studied weight in each other format that the method and the flags allow. Reads no elements.
  virtual std::vector<Weight> Alternatives(const Weight&, PassContext&) const { return {}; }
  // Rewrites the uses of any of the studied weights, in the studied model or in a clone of it. It
  // may leave the graph out of order.
  virtual absl::Status Apply(Model& model, const std::vector<Weight*>& weights) const = 0;
};

std::unique_ptr<Method> DynamicInt8Method(const QuantizeRequest& request);
std::unique_ptr<Method> StaticInt8Method(const QuantizeRequest& request);
// What that is for a target that quantizes every operator.
std::unique_ptr<Method> EveryOperatorMethod(const QuantizeRequest& request);
std::unique_ptr<Method> BlockMethod(const QuantizeRequest& request);

}  // namespace onnxmill::internal
