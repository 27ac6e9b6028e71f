#include "passes/training/export_traps.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "passes/selection.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/box.h"

namespace onnxmill::internal {
namespace {

constexpr char kAdvice[] =
    "; export with optimize=False, or with dynamo=False, do_constant_folding=False and "
    "keep_initializers_as_inputs=True";

bool IsNamedLikeParameter(std::string_view name) {
  return name.ends_with(".weight") || name.ends_with(".bias");
}

// "weight" or "bias" for an operand of a layer, else empty.
std::string_view RoleInLayer(const Value& weight) {
  for (const Use& use : weight.uses()) {
    if (use.index > 0 && use.node->IsAnyOf({"Conv", "ConvTranspose", "Gemm", "MatMul"}))
      return use.index == 1 ? "weight" : "bias";
  }
  return "";
}

// Equal parameters are stored once. TorchScript's exporter gives the others back through Identity;
// dynamo's leaves no trace but the modules that read a vector.
std::optional<std::string> MergedWith(const Value& weight) {
  for (const Use& use : weight.uses()) {
    if (use.node->Is("Identity") && IsNamedLikeParameter(use.node->output()->name()))
      return use.node->output()->name();
    std::string module = RecordedModule(*use.node);
    if (weight.constant()->rank() == 1 && IsNamedLikeParameter(weight.name()) && !module.empty() &&
        !weight.name().starts_with(module + "."))
      return module;
  }
  return std::nullopt;
}

// Goes by some elements only, which is enough for a warning.
absl::StatusOr<bool> LooksTransposed(const Tensor& a, const Tensor& b) {
  constexpr int64_t kProbes = 32;
  if (a.type() != DataType::kFloat || b.type() != a.type() || a.rank() != 2 ||
      a.element_count() == 0 || b.dims() != Dims{a.dims()[1], a.dims()[0]})
    return false;
  for (int64_t i = 0; i < kProbes; ++i) {
    const int64_t row = i * a.dims()[0] / kProbes;
    const int64_t column = (i * 7 + 1) % a.dims()[1];
    float in_a = 0;
    float in_b = 0;
    MILL_RETURN_IF_ERROR(a.ReadBox({{row, column}, {1, 1}}, &in_a));
    MILL_RETURN_IF_ERROR(b.ReadBox({{column, row}, {1, 1}}, &in_b));
    if (in_a != in_b) return false;
  }
  return true;
}

// A head that was tied to a table of embeddings is stored apart, transposed.
absl::Status NoteUntiedHead(const std::vector<Value*>& weights, const std::vector<Value*>& trained,
                            std::vector<Note>& notes) {
  std::vector<const Value*> tables;
  std::vector<const Value*> heads;
  for (const Value* weight : weights) {
    const auto is_lookup = [](const Use& use) { return use.node->Is("Gather"); };
    if (std::ranges::any_of(weight->uses(), is_lookup)) {
      tables.push_back(weight);
    } else if (!IsNamedLikeParameter(weight->name()) && RoleInLayer(*weight) == "weight") {
      heads.push_back(weight);
    }
  }
  const absl::flat_hash_set<const Value*> is_trained(trained.begin(), trained.end());
  for (const Value* table : tables) {
    for (const Value* head : heads) {
      if (!is_trained.contains(table) && !is_trained.contains(head)) continue;
      MILL_ASSIGN_OR_RETURN(const bool is_copy,
                            LooksTransposed(*table->constant(), *head->constant()));
      if (!is_copy) continue;
      notes.push_back({.topic = "untied",
                       .subject = head->name(),
                       .text = absl::StrCat("it is a transposed copy of '", table->name(),
                                            "', and the two will part in training", kAdvice)});
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> ParameterAliases(const Value& weight) {
  std::vector<std::string> aliases = WeightAliases(weight);
  const std::string_view role = RoleInLayer(weight);
  if (role.empty() || IsNamedLikeParameter(weight.name())) return aliases;
  for (size_t i = 1, count = aliases.size(); i < count; ++i)
    aliases.push_back(absl::StrCat(aliases[i], ".", role));
  return aliases;
}

absl::Status NoteExportTraps(const std::vector<Value*>& weights, const std::vector<Value*>& trained,
                             std::vector<Note>& notes) {
  const bool is_from_torch = std::ranges::any_of(weights, IsNamedLikeParameter, &Value::name);
  for (const Value* weight : trained) {
    if (const std::optional<std::string> other = MergedWith(*weight)) {
      notes.push_back({.topic = "tied",
                       .subject = weight->name(),
                       .text = absl::StrCat("it also stands for '", *other,
                                            "', so both train as one", kAdvice)});
    }
    if (is_from_torch && weight->name().find('.') == std::string::npos &&
        RoleInLayer(*weight).empty()) {
      notes.push_back({.topic = "buffer",
                       .subject = weight->name(),
                       .text = "it is trained, but is named like a constant or a buffer; if it is "
                               "one, add it to --frozen"});
    }
  }
  return NoteUntiedHead(weights, trained, notes);
}

}  // namespace onnxmill::internal
