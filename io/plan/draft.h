#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "io/plan/splice.h"
#include "onnx/onnx_pb.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal::io {

// The kinds of tensor, in the order in which the saver moves them to a data file.
enum class Mobility {
  kInitializer,
  // In an attribute, sparse, or inside a function, where not every tool looks for external data.
  kConstant,
  // ONNX Runtime needs it inline.
  kPinned,
};

struct TensorSlot {
  Tensor tensor;
  std::string name;  // Of its value, where it has one.
  Mobility mobility = Mobility::kPinned;
  // Not a dense initializer of the main graph. ONNX Runtime then refuses a file with two links.
  bool nested = false;
};

// A model as a proto without elements. Each tensor can be embedded or pointed into a file, again
// and again, and the result sized, without reading a weight.
class Draft {
 public:
  // With `lists_as_tensors`, long value_floats and value_ints of Constants become tensors.
  static absl::StatusOr<std::unique_ptr<Draft>> Make(const Model& model, bool lists_as_tensors);
  static bool HasLongLists(const Model& model);

  onnx::ModelProto& proto() { return proto_; }
  const std::vector<TensorSlot>& slots() const { return slots_; }

  absl::Status Embed(size_t slot);
  void PointAt(size_t slot, const std::string& location, int64_t offset);

  // The size of the file, short by a few bytes for each embedded payload. Valid beyond 2 GiB.
  int64_t LeastSize() const;
  // Gives nothing if the file would be larger than `ceiling`, which is within protobuf's limit.
  absl::StatusOr<std::optional<FilePlan>> Serialize(int64_t ceiling) const;
  // Reads the embedded tensors into the proto, for printing.
  absl::Status ReadEmbedded();

 private:
  struct State {
    onnx::TensorProto* proto;
    bool typed_fields;
    bool spells_out_location;
    bool embedded = false;
  };

  void Reset(size_t slot);

  onnx::ModelProto proto_;
  std::vector<TensorSlot> slots_;
  std::vector<State> states_;
  std::vector<Payload> payloads_;  // One for each slot; empty unless it has a placeholder.
};

}  // namespace onnxmill::internal::io
