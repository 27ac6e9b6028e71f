#include "io/footprint.h"

#include "absl/container/flat_hash_set.h"
#include "io/metadata/sidecar.h"
#include "toolkit/base/status.h"
#include "toolkit/proto/to_proto.h"

namespace onnxmill::internal {

absl::StatusOr<Footprint> MeasureFootprint(const Model& model) {
  Footprint footprint;
  absl::flat_hash_set<Tensor> counted_ranges;
  const auto add = [&](const TensorSite& site, onnx::TensorProto& /*proto*/) {
    const Tensor& tensor = site.stored.tensor;
    const Value* value = site.initializer;
    if (site.node && site.node->Is("Constant")) value = site.node->output();
    std::string name = value ? value->name() : site.stored.name;
    if (name.empty() && site.node) name = site.node->name();
    if (site.part == TensorSite::Part::kSparseIndices) name += " (indices)";
    footprint.tensors.push_back({std::move(name), tensor, value, site.initializer != nullptr});
    if (!tensor.range() || counted_ranges.insert(tensor).second) {
      int64_t& total = site.initializer ? footprint.initializer_bytes : footprint.constant_bytes;
      // The shapes of absent data can claim any size.
      if (__builtin_add_overflow(total, tensor.byte_size(), &total)) {
        return ModelError("the sizes of its tensors overflow");
      }
    }
    return absl::OkStatus();
  };
  onnx::ModelProto proto;
  MILL_RETURN_IF_ERROR(ModelToProto(model, add, proto));
  const auto with_metadata = static_cast<int64_t>(proto.ByteSizeLong());
  io::StripMetadata(proto, /*largest_kept_property=*/-1);
  footprint.structure_bytes = static_cast<int64_t>(proto.ByteSizeLong());
  footprint.metadata_bytes = with_metadata - footprint.structure_bytes;
  return footprint;
}

}  // namespace onnxmill::internal
