#include "io/plan/draft.h"

#include <climits>

#include "absl/numeric/int128.h"
#include "io/plan/operands.h"
#include "io/wire/schema.h"
#include "io/wire/varint_source.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/proto/opaque_field.h"
#include "toolkit/proto/tensor_proto.h"
#include "toolkit/proto/to_proto.h"

namespace onnxmill::internal::io {
namespace {

using onnx::TensorProto;

constexpr size_t kLongList = 256;
// Shapes are computed from such short lists of integers, and inference follows their values.
constexpr int64_t kLongestShape = 16;

bool IsLongList(const Node& node) {
  if (!node.Is("Constant") || node.attributes().size() != 1) return false;
  const Attribute& list = node.attributes()[0];
  return (list.name == "value_floats" && list.floats.size() >= kLongList) ||
         (list.name == "value_ints" && list.ints.size() >= kLongList);
}

std::vector<Node*> LongLists(const Model& model) {
  std::vector<Node*> found;
  for (const Graph* graph : AllGraphs(model)) {
    std::ranges::copy_if(graph->nodes(), std::back_inserter(found),
                         [](const Node* node) { return IsLongList(*node); });
  }
  return found;
}

template <typename Element>
Tensor TensorOf(DataType type, const std::vector<Element>& list) {
  return Tensor::FromBytes(
      type, {std::ssize(list)},
      std::string(reinterpret_cast<const char*>(list.data()), list.size() * sizeof(Element)));
}

std::unique_ptr<Model> WithListsAsTensors(const Model& model) {
  std::unique_ptr<Model> copy = Clone(model);
  for (Node* node : LongLists(*copy)) {
    Attribute& list = node->operation().attributes[0];
    Attribute value("value", list.ints.empty() ? TensorOf(DataType::kFloat, list.floats)
                                               : TensorOf(DataType::kInt64, list.ints));
    value.metadata = std::move(list.metadata);
    list = std::move(value);
  }
  return copy;
}

bool IsInFunction(const Graph* graph) {
  while (graph->owner()) graph = &graph->owner()->graph();
  return graph != &graph->model().graph();
}

class Classifier {
 public:
  explicit Classifier(const Model& model)
      : functions_(model), read_by_inference_(FindInferenceOperands(model, functions_)) {}

  TensorSlot SlotFor(const TensorSite& site) const {
    const Value* value = site.initializer;
    if (site.node && site.node->Is("Constant")) value = site.node->output();
    const bool is_main_initializer = site.initializer && site.part == TensorSite::Part::kDense &&
                                     &value->graph() == &value->graph().model().graph();
    return {.tensor = site.stored.tensor,
            .name = value ? value->name() : site.stored.name,
            .mobility = MobilityOf(site, value),
            .nested = !is_main_initializer};
  }

 private:
  Mobility MobilityOf(const TensorSite& site, const Value* value) const {
    const Tensor& tensor = site.stored.tensor;
    const bool is_index = tensor.type() == DataType::kInt64 || tensor.type() == DataType::kInt32;
    if (tensor.strings() || OpaqueField::Of(tensor) ||
        site.part == TensorSite::Part::kSparseIndices ||
        (is_index && tensor.rank() <= 1 && tensor.element_count() <= kLongestShape)) {
      return Mobility::kPinned;
    }
    if (!value) {
      // An argument of a function ends up in a Constant. Other operators read theirs in place.
      const bool is_argument = site.node && functions_.Callee(*site.node);
      return is_argument && !is_index ? Mobility::kConstant : Mobility::kPinned;
    }
    if (read_by_inference_[value->id()]) return Mobility::kPinned;
    const bool is_plain = site.initializer && site.part == TensorSite::Part::kDense;
    return is_plain && !IsInFunction(&value->graph()) ? Mobility::kInitializer
                                                      : Mobility::kConstant;
  }

  FunctionIndex functions_;
  std::vector<bool> read_by_inference_;
};

// A large tensor keeps a field of varints only while it is still the one that was loaded, since
// the size of that field can't be planned without reading the elements.
Payload PayloadOf(const Tensor& tensor, bool typed_fields) {
  if (const OpaqueField* field = OpaqueField::Of(tensor)) return {field->number(), field->packed()};
  const int typed_field = TypedFieldOf(tensor.type());
  if (typed_fields && HoldsRawBytes(typed_field)) return {typed_field, tensor};
  const ByteRange* range = typed_fields ? tensor.range() : nullptr;
  const auto* varints = range ? dynamic_cast<const VarintSource*>(range->source.get()) : nullptr;
  if (varints && varints->type() == tensor.type() && varints->size() == tensor.byte_size()) {
    return {typed_field, varints->encoded()};
  }
  return {TensorProto::kRawDataFieldNumber, tensor};
}

void AddEntry(std::string_view key, std::string_view value, TensorProto& proto) {
  onnx::StringStringEntryProto& entry = *proto.add_external_data();
  entry.set_key(key);
  entry.set_value(value);
}

}  // namespace

bool Draft::HasLongLists(const Model& model) { return !LongLists(model).empty(); }

absl::StatusOr<std::unique_ptr<Draft>> Draft::Make(const Model& model, bool lists_as_tensors) {
  if (lists_as_tensors) return Make(*WithListsAsTensors(model), false);
  auto draft = std::make_unique<Draft>();
  const Classifier classifier(model);
  const auto add_slot = [&](const TensorSite& site, TensorProto& proto) {
    draft->slots_.push_back(classifier.SlotFor(site));
    draft->states_.push_back({&proto, site.stored.typed_fields, proto.has_data_location()});
    return absl::OkStatus();
  };
  MILL_RETURN_IF_ERROR(ModelToProto(model, add_slot, draft->proto_));
  draft->payloads_.resize(draft->slots_.size());
  return draft;
}

void Draft::Reset(size_t slot) {
  State& state = states_[slot];
  TensorProto& proto = *state.proto;
  proto.clear_raw_data();
  proto.clear_float_data();
  proto.clear_double_data();
  proto.clear_int32_data();
  proto.clear_int64_data();
  proto.clear_uint64_data();
  proto.clear_external_data();
  proto.clear_data_location();
  if (state.spells_out_location) proto.set_data_location(TensorProto::DEFAULT);
  state.embedded = false;
  payloads_[slot] = {};
}

absl::Status Draft::Embed(size_t slot) {
  State& state = states_[slot];
  if (state.embedded) return absl::OkStatus();
  Reset(slot);
  state.embedded = true;
  const Tensor& tensor = slots_[slot].tensor;
  const bool as_varints = state.typed_fields && !HoldsRawBytes(TypedFieldOf(tensor.type()));
  const bool is_small = tensor.byte_size() <= kSmallPayloadBytes;
  if (tensor.strings() || tensor.byte_size() == 0 ||
      (tensor.buffer() && (is_small || as_varints))) {
    return PutElements(tensor, state.typed_fields, *state.proto);
  }
  payloads_[slot] = PayloadOf(tensor, state.typed_fields);
  state.proto->set_raw_data(Placeholder(slot));
  return absl::OkStatus();
}

void Draft::PointAt(size_t slot, const std::string& location, int64_t offset) {
  Reset(slot);
  TensorProto& proto = *states_[slot].proto;
  proto.set_data_location(TensorProto::EXTERNAL);
  AddEntry("location", location, proto);
  AddEntry("offset", absl::StrCat(offset), proto);
  AddEntry("length", absl::StrCat(slots_[slot].tensor.byte_size()), proto);
}

int64_t Draft::LeastSize() const {
  // A payload shorter than its placeholder may shorten the lengths around it, too.
  constexpr int64_t kMostShrinkage = kPlaceholderBytes + kMaxMessageDepth;
  absl::int128 size = proto_.ByteSizeLong();
  for (const Payload& payload : payloads_) {
    if (!payload.bytes) continue;
    const int64_t bytes = payload.bytes.byte_size();
    size += bytes - (bytes < kPlaceholderBytes ? kMostShrinkage : kPlaceholderBytes);
  }
  return static_cast<int64_t>(std::min<absl::int128>(size, INT64_MAX));
}

absl::StatusOr<std::optional<FilePlan>> Draft::Serialize(int64_t ceiling) const {
  if (LeastSize() > ceiling || proto_.ByteSizeLong() > INT_MAX) {
    return std::nullopt;
  }
  MILL_ASSIGN_OR_RETURN(FilePlan file, Splice(proto_.SerializeAsString(), payloads_));
  if (file.size > ceiling) return std::nullopt;
  return file;
}

absl::Status Draft::ReadEmbedded() {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (!states_[slot].embedded) continue;
    Reset(slot);
    MILL_RETURN_IF_ERROR(PutElements(slots_[slot].tensor, true, *states_[slot].proto));
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal::io
