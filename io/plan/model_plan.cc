#include "io/plan/model_plan.h"

#include <algorithm>
#include <climits>

#include "absl/strings/str_join.h"
#include "io/endings.h"
#include "io/text/printer.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal::io {
namespace {

constexpr int64_t kLowerThreshold = 256;
constexpr int64_t kSmallProperty = 1024;
// Text is made in memory, at several times the size of the weights in it.
constexpr int64_t kMostWeightBytesInText = 16 << 20;

// The tensors of one kind that are left in a file that is too large.
class Tally {
 public:
  void Add(const TensorSlot& slot) {
    bytes_ += slot.tensor.byte_size();
    if (!largest_ || slot.tensor.byte_size() > largest_->tensor.byte_size()) largest_ = &slot;
  }

  int64_t bytes() const { return bytes_; }

  void Describe(std::string_view kind, std::vector<std::string>& parts) const {
    if (bytes_ == 0) return;
    parts.push_back(absl::StrCat(FormatByteSize(bytes_), " of ", kind, " (the largest is '",
                                 largest_->name, "')"));
  }

 private:
  int64_t bytes_ = 0;
  const TensorSlot* largest_ = nullptr;
};

}  // namespace

int64_t ReferenceBytes(size_t location_length) {
  return static_cast<int64_t>(location_length) + 52;
}

ModelPlan::ModelPlan(const Model& model, Setup setup, const SaveOptions& options)
    : model_(model), setup_(std::move(setup)), options_(options) {
  ListLayouts();
}

// Each treatment of the metadata starts again from one file, so that no step is taken in vain.
void ModelPlan::ListLayouts() {
  std::vector<std::optional<int64_t>> treatments;
  const MetadataMode mode = options_.metadata;
  if (mode == MetadataMode::kAuto || mode == MetadataMode::kKeep) treatments.emplace_back();
  if (mode != MetadataMode::kKeep &&
      !(mode == MetadataMode::kAuto && IsTextPath(setup_.file_name))) {
    treatments.insert(treatments.end(), {kLargestKeptProperty, kSmallProperty});
  }
  const bool wants_data = options_.external_data == ExternalData::kAlways ||
                          options_.shard_size != 0 ||
                          options_.weights_format != WeightsFormat::kRaw;
  for (const std::optional<int64_t>& treatment : treatments) {
    const auto add = [&](Mobility stays, int64_t threshold) {
      layouts_.push_back({stays, threshold, treatment});
    };
    if (!wants_data && !setup_.start_with_constants) add(Mobility::kInitializer, kUsualThreshold);
    if (options_.external_data == ExternalData::kNever) continue;
    if (!setup_.start_with_constants) add(Mobility::kConstant, kUsualThreshold);
    add(Mobility::kPinned, kUsualThreshold);
    if (setup_.reference_bytes < kLowerThreshold) add(Mobility::kPinned, kLowerThreshold);
    add(Mobility::kPinned, std::min(setup_.reference_bytes, kUsualThreshold));
  }
}

absl::Status ModelPlan::NextLayout() {
  if (next_layout_ == layouts_.size()) return Refusal();
  const Layout before = std::exchange(layout_, layouts_[next_layout_++]);
  const bool converts = next_layout_ > 1 && layout_.stays == Mobility::kPinned &&
                        !lists_as_tensors_ && Draft::HasLongLists(model_);
  const bool same_metadata = before.largest_kept_property == layout_.largest_kept_property;
  if (draft_ && same_metadata && !converts) return absl::OkStatus();
  lists_as_tensors_ = converts;
  return Redraft();
}

absl::Status ModelPlan::Redraft() {
  draft_.reset();
  sidecar_.reset();
  MILL_ASSIGN_OR_RETURN(draft_, Draft::Make(model_, lists_as_tensors_));
  if (!layout_.largest_kept_property) return absl::OkStatus();
  if (options_.metadata == MetadataMode::kStrip) {
    stripped_ = StripMetadata(draft_->proto(), *layout_.largest_kept_property);
    return absl::OkStatus();
  }
  MILL_ASSIGN_OR_RETURN(sidecar_, SplitMetadata(draft_->proto(), *layout_.largest_kept_property));
  if (sidecar_) sidecar_->file.name = setup_.sidecar_name;
  return absl::OkStatus();
}

bool ModelPlan::Leaves(const TensorSlot& slot) const {
  return slot.mobility < layout_.stays && slot.tensor.byte_size() >= layout_.threshold;
}

std::vector<const TensorSlot*> ModelPlan::leaving() const {
  std::vector<const TensorSlot*> slots;
  for (const TensorSlot& slot : draft_->slots()) {
    if (Leaves(slot)) slots.push_back(&slot);
  }
  return slots;
}

absl::StatusOr<std::optional<FilePlan>> ModelPlan::Render(const std::vector<ExternalPlace>& places,
                                                          const std::string& prefix,
                                                          int64_t ceiling) {
  auto place = places.begin();
  for (size_t i = 0; i < draft_->slots().size(); ++i) {
    if (Leaves(draft_->slots()[i])) {
      draft_->PointAt(i, prefix + place->location, place->offset);
      ++place;
    } else {
      MILL_RETURN_IF_ERROR(draft_->Embed(i));
    }
  }
  if (sidecar_) PutSidecarMark({sidecar_->checksum, prefix + setup_.sidecar_name}, draft_->proto());
  MILL_ASSIGN_OR_RETURN(std::optional<FilePlan> file, IsTextPath(setup_.file_name)
                                                          ? RenderText(ceiling)
                                                          : draft_->Serialize(ceiling));
  if (file) file->name = setup_.file_name;
  return file;
}

absl::StatusOr<std::optional<FilePlan>> ModelPlan::RenderText(int64_t ceiling) {
  int64_t weight_bytes = 0;
  for (const TensorSlot& slot : draft_->slots()) {
    if (!Leaves(slot)) weight_bytes += slot.tensor.byte_size();
  }
  if (weight_bytes > kMostWeightBytesInText) {
    if (next_layout_ < layouts_.size()) return std::nullopt;
    return ModelError("a text file holds at most ", FormatByteSize(kMostWeightBytesInText),
                      " of tensors, and this one would have ", FormatByteSize(weight_bytes),
                      "; allow external data, or save the model as .onnx");
  }
  MILL_RETURN_IF_ERROR(draft_->ReadEmbedded());
  PrintedModel printed = PrintProtoText(draft_->proto());
  MILL_RETURN_IF_ERROR(printed.completeness);
  warnings_.clear();
  if (printed.dropped_metadata) {
    warnings_.push_back(absl::StrCat(setup_.file_name, ": ONNX's text syntax has no place for the ",
                                     "doc strings and properties of nodes, values and graphs"));
  }
  FilePlan file;
  file.Append(std::move(printed.text));
  rendered_size_ = file.size;
  if (file.size > ceiling) return std::nullopt;
  return file;
}

std::vector<SaveStep> ModelPlan::steps() const {
  std::vector<SaveStep> steps;
  for (const TensorSlot* slot : leaving()) {
    SaveStep step = slot->mobility == Mobility::kInitializer ? SaveStep::kExternalInitializers
                                                             : SaveStep::kExternalConstants;
    if (slot->tensor.byte_size() < kUsualThreshold) step = SaveStep::kExternalSmallTensors;
    if (std::ranges::count(steps, step) == 0) steps.push_back(step);
  }
  if (sidecar_) steps.push_back(SaveStep::kSplitMetadata);
  if (stripped_) steps.push_back(SaveStep::kStripMetadata);
  std::ranges::sort(steps);
  return steps;
}

absl::Status ModelPlan::Refusal() {
  int64_t total = std::max(rendered_size_, draft_->LeastSize());
  if (!IsTextPath(setup_.file_name)) {
    MILL_ASSIGN_OR_RETURN(const auto exact, draft_->Serialize(INT_MAX));
    if (exact) total = exact->size;
  }
  Tally strings;
  Tally pinned;
  Tally weights;
  for (const TensorSlot& slot : draft_->slots()) {
    if (Leaves(slot)) continue;
    Tally& kind = slot.mobility == Mobility::kPinned ? pinned : weights;
    (slot.tensor.strings() ? strings : kind).Add(slot);
  }
  const int64_t with_metadata = draft_->LeastSize();
  StripMetadata(draft_->proto(), -1);
  const int64_t metadata = with_metadata - draft_->LeastSize();
  const int64_t structure = total - strings.bytes() - pinned.bytes() - weights.bytes() - metadata;

  const bool never = options_.external_data == ExternalData::kNever;
  std::vector<std::string> parts;
  weights.Describe(never ? "weights" : "tensors too small to be worth moving", parts);
  strings.Describe("strings, which can't be external", parts);
  pinned.Describe("tensors that ONNX Runtime needs inline", parts);
  parts.push_back(absl::StrCat(FormatByteSize(metadata), " of metadata"));
  parts.push_back(absl::StrCat(FormatByteSize(std::max<int64_t>(structure, 0)),
                               " of structure (nodes, attributes and names)"));
  std::vector<std::string_view> remedies;
  if (never && weights.bytes() > 0) remedies.emplace_back("leave out --external-data never");
  if (options_.metadata == MetadataMode::kKeep) remedies.emplace_back("leave out --metadata keep");
  if (total <= INT_MAX) remedies.emplace_back("raise --max-proto-size");
  if (remedies.empty()) remedies.emplace_back("make the largest of these smaller");
  return ModelError("the model needs ", total, " bytes in its own file, over the ceiling of ",
                    options_.max_proto_size, ": ", absl::StrJoin(parts, ", "), "; ",
                    absl::StrJoin(remedies, ", or "));
}

}  // namespace onnxmill::internal::io
