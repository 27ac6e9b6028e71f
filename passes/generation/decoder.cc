#include "passes/generation/decoder.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {
namespace {

constexpr std::string_view kContextLength = "onnxmill.context_length";
constexpr std::string_view kPadding = "onnxmill.padding";

bool Mentions(const Value& value, std::string_view word) {
  return absl::StrContainsIgnoreCase(value.name(), word);
}

// The member that an input other than a cache belongs in, or null.
Value** RoleOf(const Value& input, const Facts& facts, Decoder& decoder) {
  if (Mentions(input, "mask")) return facts.rank() == 2 ? &decoder.mask : nullptr;
  if (!IsInteger(facts.type)) return nullptr;
  if (Mentions(input, "pos") && facts.rank() == 1) return &decoder.shared_positions;
  if (facts.rank() != 2) return nullptr;
  return Mentions(input, "pos") ? &decoder.positions : &decoder.tokens;
}

absl::Status TakeInput(Value& input, const Facts& facts, Decoder& decoder) {
  if (IsFloat(facts.type) && facts.rank() == 4 && !Mentions(input, "mask")) {
    if (facts.dim(2).constant() || !facts.dim(1).constant() || !facts.dim(3).constant()) {
      return ModelError("input '", input.name(), "' is ", Describe(facts.ToType()),
                        ", and a cache is [batch, heads, length, size] with fixed heads and size "
                        "and a dynamic length");
    }
    decoder.caches.push_back(&input);
    return absl::OkStatus();
  }
  Value** role = RoleOf(input, facts, decoder);
  if (!role || *role) {
    return ModelError("input '", input.name(),
                      "' is none of what a decoder takes: token ids, a mask of two axes, "
                      "positions and a cache");
  }
  *role = &input;
  return absl::OkStatus();
}

Value* FindLogits(const Graph& graph, ShapeAnalysis& shapes) {
  const std::vector<Value*>& outputs = graph.outputs();
  auto found = std::ranges::find_if(outputs, [](auto* it) { return Mentions(*it, "logit"); });
  if (found == outputs.end())
    found = std::ranges::find_if(outputs, [&](auto* it) { return shapes.Of(it).rank() == 3; });
  return found == outputs.end() ? nullptr : *found;
}

}  // namespace

absl::StatusOr<Decoder> FindDecoder(const Model& model) {
  ShapeAnalysis shapes;
  Decoder decoder;
  for (Value* input : model.graph().inputs()) {
    if (!input->initializer()) MILL_RETURN_IF_ERROR(TakeInput(*input, shapes.Of(input), decoder));
  }
  if (!decoder.tokens) return ModelError("it takes no token ids");
  if (decoder.caches.empty())
    return ModelError("it takes no cache; export it with its past keys and values");
  const Facts& tokens = shapes.Of(decoder.tokens);
  if (tokens.dim(1).constant()) {
    return ModelError("input '", decoder.tokens->name(),
                      "' has a fixed length, and must take both a prompt and single tokens");
  }
  decoder.fixed_batch = tokens.dim(0).constant();
  decoder.logits = FindLogits(model.graph(), shapes);
  if (!decoder.logits) return ModelError("no output holds logits");
  return decoder;
}

std::vector<CacheLink> FindCacheLinks(const Model& model) {
  std::vector<CacheLink> links;
  for (Node* node : model.graph().nodes()) {
    if (!HasTrait(*node, trait::kAttention)) continue;
    for (int i = 0; i < node->input_count(); ++i) {
      const std::string_view name = InputName({node, i});
      Value* present = node->output(name == "past_key" ? 1 : 2);
      if ((name == "past_key" || name == "past_value") && node->input(i) && present)
        links.push_back({node, node->input(i), present});
    }
  }
  return links;
}

std::optional<int64_t> ContextLengthOf(const Model& model) {
  for (const auto& [key, text] : model.metadata.properties) {
    int64_t length = 0;
    if (key == kContextLength && absl::SimpleAtoi(text, &length) && length > 0) return length;
  }
  return std::nullopt;
}

void SetContextLength(Model& model, int64_t length) {
  model.metadata.properties.emplace_back(kContextLength, std::to_string(length));
}

bool TakesAnyPadding(const Model& model) {
  return std::ranges::any_of(model.metadata.properties, [](const auto& it) {
    return it.first == kPadding && it.second == "any";
  });
}

void SetTakesAnyPadding(Model& model) { model.metadata.properties.emplace_back(kPadding, "any"); }

Dims CacheDims(const Value& cache, int64_t batch, int64_t length) {
  const std::vector<DeclaredDim>& shape = *cache.declaration()->type.shape;
  return {batch, *shape[1].size, length, *shape[3].size};
}

DataType InputType(const Value& input) { return input.declaration()->type.element; }

void SetInputType(Value& input, DataType type) {
  input.declaration()->type.element = type;
  std::erase_if(input.graph().stray_declarations,
                [&](const auto& it) { return it.first == input.name(); });
}

}  // namespace onnxmill::internal
