// Replaces each causal Attention with the target's operator for generation, which takes no mask and
// writes into its cache. The result equals the original for each row of a batch taken alone:
//
//   call     input_ids   attention_mask     the cache then holds
//   prompt   a b c       1 1 1              a b c
//            d e _       1 1 0              d e
//   step     x           1 1 1 1            a b c x
//            y           1 1 0 1            d e y
//
// A target may instead keep the padding in its cache and hide it by the mask, wherever it lies.
//
// It serves all the layers, or fails with the reason.

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "passes/fusion/attention.h"
#include "passes/generation/causality.h"
#include "passes/generation/layer.h"
#include "passes/generation/passes.h"
#include "passes/generation/positions.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kDefaultContextLength = 8192;

class Adapter {
 public:
  Adapter(Decoder decoder, const GenerationSupport& support, Model& model, PassContext& pass)
      : decoder_(std::move(decoder)),
        support_(support),
        model_(model),
        pass_(pass),
        positional_(decoder_),
        context_{
            {pass.usual_shapes.For(model.graph()), pass.resources, pass.runtime, model.opset()},
            {support.fusion(), Quantization::kNone},
            pass.shapes} {}

  absl::StatusOr<int64_t> Run(std::optional<int64_t> wanted_length) {
    MILL_RETURN_IF_ERROR(MatchLayers());
    MILL_RETURN_IF_ERROR(CheckLogits());
    MILL_ASSIGN_OR_RETURN(
        context_length_,
        FindLongestContext(decoder_, positional_, wanted_length.value_or(kDefaultContextLength),
                           *pass_.runtime));
    for (const auto& [node, layer] : layers_)
      MILL_RETURN_IF_ERROR(InContext(Describe(*node), MakePlan(*node, layer)));
    if (support_.TakesAnyPadding()) SetTakesAnyPadding(model_);
    MILL_RETURN_IF_ERROR(LowerLayers());
    MILL_RETURN_IF_ERROR(CountPositionsFromMask(decoder_, context_length_, *pass_.runtime));
    SetContextLength(model_, context_length_);
    NoteLimits(wanted_length > context_length_);
    return std::ssize(layers_);
  }

 private:
  struct Plan {
    std::optional<int64_t> window;
    Tensor cos;  // Both, if the operator rotates.
    Tensor sin;
  };

  void NoteLimits(bool is_cut_short) const {
    std::string_view batches =
        "A batch may have padding only on the right of its prompts, and then adds one token at a "
        "time";
    if (support_.TakesAnyPadding()) batches = "A batch may have padding on either side";
    if (decoder_.fixed_batch == 1) batches = "It takes a single row, as the export did";
    pass_.notes.push_back(
        {Note::Audience::kSummary, "generation", "",
         absl::StrCat("built for generation: it takes up to ", context_length_, " tokens",
                      is_cut_short ? ", since the model has no more positions," : "",
                      " and counts their positions from the mask. ", batches)});
  }

  absl::Status MatchLayers() {
    absl::flat_hash_set<const Value*> caches;
    for (const Node* node : model_.graph().nodes()) {
      if (LooksLikeAttention(*node)) return Unfused(*node);
      if (!HasTrait(*node, trait::kAttention)) continue;
      if (!node->Is("Attention"))
        return ModelError(Describe(*node), " is a runtime's own; start from the model as exported");
      Layer layer;
      if (const Refusal refusal = MatchLayer(*node, context_, layer))
        return ModelError(Describe(*node), ": ", refusal->reason);
      if (const std::string reason = support_.Refuse(layer.attention); !reason.empty())
        return ModelError(Describe(*node), ": ", reason);
      if (!caches.insert(layer.past_keys).second || !caches.insert(layer.past_values).second)
        return ModelError(Describe(*node), ": it shares its cache with another layer");
      layers_.emplace_back(node, std::move(layer));
    }
    for (const Value* cache : decoder_.caches) {
      if (!caches.contains(cache))
        return ModelError("no attention of the main graph extends the cache '", cache->name(), "'");
    }
    return absl::OkStatus();
  }

  absl::Status Unfused(const Node& softmax) {
    Attention attention;
    const Refusal refusal = MatchAttention(softmax, context_, attention);
    return ModelError("the attention around ", Describe(softmax), " is not fused",
                      refusal ? ": " + refusal->reason : "; without this flag, --explain says why");
  }

  absl::Status CheckLogits() const {
    ShapeAnalysis shapes;
    AssumeSizes(decoder_, {.length = 3}, shapes);
    const Facts& facts = shapes.Of(decoder_.logits);
    if (!facts.shape || (facts.rank() == 3 && !NeverEqual(facts.dim(1), 3)))
      return absl::OkStatus();
    return ModelError("output '", decoder_.logits->name(),
                      "' is not [batch, length, vocabulary]; export the logits of every token");
  }

  absl::Status MakePlan(const Node& node, const Layer& layer) {
    const auto [window, is_new] = windows_.try_emplace({node.input(3), node.Int("is_causal", 0)});
    if (is_new) {
      MILL_ASSIGN_OR_RETURN(window->second, FindCausalWindow(node, decoder_, positional_,
                                                             context_length_, *pass_.runtime));
    }
    Plan& plan = plans_[&node] = {window->second};
    const Facts& angles = context_.facts(layer.rotation ? layer.rotation->cos : nullptr);
    const auto pairs = angles.rank() == 3 ? angles.dim(2).constant() : std::nullopt;
    if (!pairs || !support_.Rotates(layer.attention, *pairs)) return absl::OkStatus();
    MILL_ASSIGN_OR_RETURN(const Tensor cos, TableOf(layer.rotation->cos));
    MILL_ASSIGN_OR_RETURN(const Tensor sin, TableOf(layer.rotation->sin));
    if (cos && sin) plan = {plan.window, cos, sin};
    return absl::OkStatus();
  }

  // No tensor if it has none.
  absl::StatusOr<Tensor> TableOf(Value* angles) {
    const auto [entry, is_new] = tables_.try_emplace(angles);
    if (!is_new) return entry->second;
    MILL_ASSIGN_OR_RETURN(const auto table,
                          Tabulate(angles, decoder_, positional_, context_length_, *pass_.runtime));
    return entry->second = table ? table->rows : Tensor();
  }

  absl::Status LowerLayers() {
    Graph& graph = model_.graph();
    GraphBuilder shared(graph, graph.nodes().front(), "/lengths/");
    const Operation narrow{"Cast", {{"to", DataType::kInt32}}};
    Value* last = shared.Add({"Sub"}, {AddTokenCounts(decoder_, shared), shared.Int(1)});
    const CachedOperands lengths{
        .last_positions = shared.Add(narrow, {shared.Add({"Squeeze"}, {last, shared.Ints({1})})}),
        .total_length =
            shared.Add(narrow, {shared.Add({"Squeeze"}, {AddLength(decoder_.mask, shared)})}),
        .mask = decoder_.mask,
        .tokens = decoder_.tokens,
    };
    // The rewrite of one layer may replace values that the match of the next one saw.
    const auto lower = [&](const Node& node, MatchContext&) -> Rewrite {
      const auto plan = plans_.find(&node);
      if (plan == plans_.end()) return Decline("it is in a subgraph, or has just been made");
      Layer layer;
      if (MatchLayer(node, context_, layer)) return InternalError(Describe(node), " changed");
      layer.attention.window = plan->second.window;
      Builder builder(node, context_);
      CachedOperands operands = lengths;
      if (plan->second.cos && layer.rotation) {
        layer.attention.rotated_pairs = plan->second.cos.dims()[1];
        operands.cos = builder.patch.Constant(plan->second.cos, "rotary_cos");
        operands.sin = builder.patch.Constant(plan->second.sin, "rotary_sin");
      }
      Rewrite rewrite = LowerLayer(node, layer, operands, support_, std::move(builder));
      if (!rewrite.patch) return ModelError(Describe(node), ": ", rewrite.declined.reason);
      return rewrite;
    };
    MILL_RETURN_IF_ERROR(
        RunPatterns({{{"Attention"}, lower}}, model_, pass_, context_.shapes).status());
    return SortNodes(graph);
  }

  Decoder decoder_;
  const GenerationSupport& support_;
  Model& model_;
  PassContext& pass_;
  const PositionalValues positional_;
  FusionContext context_;
  int64_t context_length_ = 0;
  std::vector<std::pair<const Node*, Layer>> layers_;
  absl::flat_hash_map<const Node*, Plan> plans_;
  // Layers share their masks and angles, so each is computed once.
  absl::flat_hash_map<std::pair<const Value*, int64_t>, std::optional<int64_t>> windows_;
  absl::flat_hash_map<const Value*, Tensor> tables_;
};

// A model without one has no padding.
void AddMask(Decoder& decoder, Model& model) {
  Declaration declaration{decoder.tokens->declaration()->type};
  declaration.type.shape->back() = {.name = "total_sequence_length"};
  decoder.mask = model.graph().AddInput(model.FreshName("attention_mask"));
  decoder.mask->set_declaration(std::move(declaration));
}

// Generation loops give integers.
void WidenMask(Value& mask) {
  const DataType old = InputType(mask);
  SetInputType(mask, DataType::kInt64);
  Graph& graph = mask.graph();
  const std::vector<Use> uses = mask.uses();
  Value* cast = GraphBuilder(graph, graph.nodes().front()).Add({"Cast", {{"to", old}}}, {&mask});
  for (const auto& [node, index] : uses) {
    if (!node->is_exit()) node->SetInput(index, cast);
  }
}

}  // namespace

absl::StatusOr<int64_t> AdaptAttention(const GenerationOptions& options,
                                       const GenerationSupport& support, Model& model,
                                       PassContext& context) {
  if (ContextLengthOf(model)) return ModelError("it is built for generation already");
  if (!context.runtime) return InternalError("there is no runtime to compute the masks");
  RemoveCacheCasts(model);
  MILL_ASSIGN_OR_RETURN(Decoder decoder, FindDecoder(model));
  if (!decoder.mask) AddMask(decoder, model);
  if (InputType(*decoder.mask) != DataType::kInt32 && InputType(*decoder.mask) != DataType::kInt64)
    WidenMask(*decoder.mask);
  context.ClearShapes();
  return Adapter(std::move(decoder), support, model, context).Run(options.context_length);
}

}  // namespace onnxmill::internal
