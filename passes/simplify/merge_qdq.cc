// The other passes leave a model's QuantizeLinear and DequantizeLinear pairs where they are, since
// TensorRT picks its kernels by them. This one, which must be asked for, stores the weights of such
// pairs quantized, and shares the pairs that are equal.

#include "passes/simplify/passes.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

Pass MergeQdqPass() {
  return {"merge-qdq", "Store the weights of QDQ pairs quantized, and share equal pairs",
          [](Model& model, PassContext& context) -> absl::StatusOr<int64_t> {
            MILL_ASSIGN_OR_RETURN(const int64_t merged,
                                  MergeRepeats(QdqPairs::kChange, model, context));
            MILL_ASSIGN_OR_RETURN(const int64_t folded,
                                  FoldConstants(QdqPairs::kChange, model, context));
            return merged + folded;
          },
          /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
