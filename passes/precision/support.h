#pragma once

#include <cstdint>
#include <string>

#include "passes/precision/flow.h"

namespace onnxmill::internal::precision {

// What a target can do in half precision. As it stands, whatever the operators' schemas allow.
class FloatSupport {
 public:
  virtual ~FloatSupport() = default;

  // The least opset at which it runs the node in `type`, if that is later than the schema's.
  virtual int64_t LeastOpset(const Node&, DataType /*type*/) const { return 0; }
  // Keeps, for Reason::kRuntime, the steps that would not load or not run in the new type.
  virtual void KeepUnrunnable(Flow&) const {}
  // Likewise those that would run slowly or inexactly. --cast-allow overrides this.
  virtual void KeepUnwise(Flow&, ShapeAnalysis&) const {}
  // Whether a fused attention converts though its mask is out of range, which is then clamped.
  virtual bool ClampsMasks() const { return true; }
  // Why products in float16 will be slower than those in float32, or nothing.
  virtual std::string CostOfFloat16() const { return ""; }
  // Respells what the new casts would make the runtime get wrong. Returns the number of changes.
  virtual int64_t RepairAfterRetyping(Model&) const { return 0; }
};

}  // namespace onnxmill::internal::precision
