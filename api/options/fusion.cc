#include "api/options/table.h"

namespace onnxmill::internal {

void AddFusionFlags(FlagTable& table) {
  table.StartGroup("Passes", {"optimize"});
  table.AddSwitch("explain", "Say why each Softmax or norm that stays unfused does so",
                  [](Options& o) -> bool& { return o.passes.fusion.explain; });
}

}  // namespace onnxmill::internal
