// Recognizes attention from its Softmax: back through the scores to the product of queries and
// keys, and on through the weights to the product with the values.
//
//   Q, K' -> MatMul -> Div(8) -> Add(mask) -> Cast -> Softmax -> Cast -> MatMul <- V
//            product   \________ steps _______/                 weights   result
//
// FindProduct walks back from the Softmax and lists the steps. They are then taken in running
// order, each adding to the scale, the cap or the mask's terms: here the scale is 1/8, and there is
// one term. TakeWeights walks on to the second product. heads.h traces Q, K and V to their sources.

#include <algorithm>
#include <cmath>

#include "passes/fusion/algebra.h"
#include "passes/fusion/attention.h"
#include "passes/fusion/view.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

constexpr int kMaxAttentionSteps = 12;
constexpr int kMaxStepsToValues = 4;

// A node between the product and the Softmax, and its input that holds the scores.
struct Step {
  const Node* node;
  int input;
};

bool IsProductOfActivations(const Node* node) {
  return node && node->Is("MatMul") && !node->input(0)->constant() && !node->input(1)->constant();
}

// The inputs through which scores may reach the node.
std::vector<int> ScoreInputs(const Node& node) {
  if (const auto scaling = ScalingOf(&node)) return {scaling->operand == node.input(0) ? 0 : 1};
  if (node.IsAnyOf({"Add", "Max"}) && node.input_count() == 2) return {0, 1};
  if (node.Is("Where")) return {1, 2};
  if (IsReshaping(node) || node.IsAnyOf({"Cast", "Identity", "Sub", "Tanh"})) return {0};
  return {};
}

// Finds the steps, in running order, from a product to `value`. `stop` is where the search first
// came to an end.
const Node* FindProduct(const Value* value, int depth, std::vector<Step>& steps,
                        const Node*& stop) {
  const Node* node = value->producer();
  if (!node || IsProductOfActivations(node)) return node;
  for (const int input : depth < kMaxAttentionSteps ? ScoreInputs(*node) : std::vector<int>()) {
    if (const Node* product = FindProduct(node->input(input), depth + 1, steps, stop)) {
      steps.push_back({node, input});
      return product;
    }
  }
  if (!stop) stop = node;
  return nullptr;
}

bool LeadsToProduct(const Value& weights, int steps) {
  return std::ranges::any_of(weights.uses(), [&](const Use& use) {
    const Node& node = *use.node;
    if (IsProductOfActivations(&node)) return true;
    const bool passes_on = IsReshaping(node) || node.IsAnyOf({"Cast", "Dropout", "Mul", "Where"});
    return steps > 0 && passes_on && node.output() && LeadsToProduct(*node.output(), steps - 1);
  });
}

// Whether the node is a graph's exit, or a cast for one.
bool OnlyLeadsOut(const Node& node) {
  const auto is_exit = [](const Use& use) { return use.node->is_exit(); };
  return node.is_exit() || (node.Is("Cast") && std::ranges::all_of(node.output()->uses(), is_exit));
}

Shape LeadingAxes(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

class AttentionMatcher {
 public:
  AttentionMatcher(const Node& softmax, FusionContext& context, Attention& attention)
      : softmax_(softmax), context_(context), attention_(attention) {}

  Refusal Match() {
    std::vector<Step> steps;
    const Node* stop = nullptr;
    const Node* product = FindProduct(softmax_.input(0), 0, steps, stop);
    if (auto refusal = CheckAxis()) return refusal;
    if (!product)
      return Declined{"its input does not come from a product of queries and keys", stop};
    if (auto refusal = TakeProduct(*product)) return refusal;
    for (const Step& step : steps) {
      if (auto refusal = TakeStep(*step.node, step.input)) return refusal;
      Enter(*step.node);
    }
    if (auto refusal = CheckFactors()) return refusal;
    Enter(softmax_);
    if (auto refusal = TakeWeights()) return refusal;
    if (auto refusal = CheckScoresEnclosed()) return refusal;
    TakeCaches();
    const Dim& batch = attention_.query.batch;
    const auto& key_cache = attention_.key_cache;
    const auto& value_cache = attention_.value_cache;
    if ((key_cache ? key_cache->fresh : attention_.key).batch != batch ||
        (value_cache ? value_cache->fresh : attention_.value).batch != batch) {
      return Declined{"queries, keys and values are not known to have the same batch size",
                      product};
    }
    return std::nullopt;
  }

 private:
  const Facts& facts(const Value* value) const { return context_.facts(value); }

  void Enter(const Node& node) {
    nodes_.push_back(&node);
    attention_.scores.push_back({node.output(), shape_});
  }

  Refusal CheckAxis() const {
    const int64_t axis = SoftmaxAxis(softmax_);
    if (axis == -1 || axis == facts(softmax_.input(0)).rank() - 1) return std::nullopt;
    return Declined{"it is not over the last axis"};
  }

  // The axes before the last two are the batch, then the heads.
  int64_t CountHeads(const Node& product) const {
    if (shape_.size() == 2) return 1;
    if (shape_.size() == 3)
      return facts(product.input(0)).rank() == 3 ? CountFoldedHeads(product.input(0), context_) : 1;
    const auto after_first = Product(shape_, 1, shape_.size() - 2).constant();
    return after_first.value_or(shape_.end()[-3].constant().value_or(0));
  }

  Refusal TakeProduct(const Node& product) {
    const Shape queries = ShapeOfOperand(product.input(0), context_).value_or(Shape());
    const Shape keys = ShapeOfOperand(product.input(1), context_).value_or(Shape());
    if (queries.size() < 2 || keys.size() < 2)
      return Declined{"the shapes of the queries and keys are not known", &product};
    if (auto refusal = CheckType(product.output(), context_)) return refusal;
    shape_ = Broadcast(LeadingAxes(queries), LeadingAxes(keys));
    shape_.insert(shape_.end(), {queries.end()[-2], keys.back()});
    type_ = facts(product.output()).type;
    attention_.heads = CountHeads(product);
    if (attention_.heads <= 0) return Declined{"the number of heads is not fixed", &product};
    const Shape leading = LeadingAxes(shape_);
    auto query = FindHeads(product.input(0), {leading, attention_.heads, false, true}, context_);
    auto key = FindHeads(product.input(1), {leading, attention_.heads, true, true}, context_);
    if (!query || !key)
      return Declined{"queries or keys have no fixed head size, or are shared by the batch",
                      &product};
    attention_.scale = query->scale * key->scale;
    attention_.query = *std::move(query);
    attention_.key = *std::move(key);
    Enter(product);
    return std::nullopt;
  }

  Refusal TakeStep(const Node& node, int input) {
    if (const auto scaling = ScalingOf(&node)) return TakeScale(node, scaling->number);
    if (node.Is("Add")) return TakeBias(node, node.input(1 - input), 1);
    if (node.Is("Sub")) return TakeBias(node, node.input(1), -1);
    if (node.Is("Where")) {
      const auto fill = ScalarOf(node.input(3 - input));
      if (!fill) return Declined{"hidden scores are not set to one constant", &node};
      return TakeTerm(node, input == 1 ? MaskTerm::Kind::kKeepWhere : MaskTerm::Kind::kHideWhere,
                      node.input(0), *fill);
    }
    if (node.Is("Max")) {
      if (!(ScalarOf(node.input(1 - input)).value_or(0) <= kHidingScore))
        return Declined{"the scores are clamped", &node};
      attention_.survives_empty_rows = true;
      return std::nullopt;
    }
    if (node.Is("Tanh")) {
      if (attention_.softcap != 0 || !attention_.mask.empty())
        return Declined{"the scores are capped after they are masked", &node};
      attention_.softcap = 1;
      return std::nullopt;
    }
    return TakeRearrangement(node);
  }

  Refusal TakeScale(const Node& node, double factor) {
    if (!(factor > 0)) return Declined{"the scale is not positive", &node};
    attention_.scale *= factor;
    attention_.softcap *= factor;
    for (MaskTerm& term : attention_.mask) term.number *= factor;
    return std::nullopt;
  }

  Refusal TakeBias(const Node& node, Value* bias, double sign) {
    // Subtracting each row's maximum changes nothing.
    const Node* maximum = node.Is("Sub") ? Producer(bias, "ReduceMax") : nullptr;
    if (maximum && maximum->input(0) == node.input(0) && bias->sole_user() &&
        &node == softmax_.input(0)->producer() && maximum->Int("keepdims", 1) != 0 &&
        ReducedAxes(*maximum, context_.shapes) == Dims{std::ssize(shape_) - 1}) {
      nodes_.push_back(maximum);
      return std::nullopt;
    }
    // Taken apart, a choice between 0 and minus infinity can be made finite at no cost.
    if (const Node* where = node.Is("Add") ? Producer(bias, "Where") : nullptr) {
      const auto if_true = ScalarOf(where->input(1));
      const auto if_false = ScalarOf(where->input(2));
      if (if_true == 0 && if_false == -INFINITY)
        return TakeTerm(node, MaskTerm::Kind::kKeepWhere, where->input(0), -INFINITY);
      if (if_true == -INFINITY && if_false == 0)
        return TakeTerm(node, MaskTerm::Kind::kHideWhere, where->input(0), -INFINITY);
    }
    return TakeTerm(node, MaskTerm::Kind::kAdd, bias, sign);
  }

  Refusal TakeTerm(const Node& node, MaskTerm::Kind kind, Value* value, double number) {
    if (!facts(value).shape) return Declined{"the mask's rank is not known", &node};
    if (Enlarges(*facts(value).shape, shape_))
      return Declined{"the mask may be larger than the scores", &node};
    attention_.mask.push_back({kind, value, number, LeadingAxes(shape_)});
    return std::nullopt;
  }

  // What a reshaping node makes of the scores. Its target may be read from their inferred shape.
  std::optional<Shape> Reshaped(const Node& node) const {
    const Facts& from = facts(node.input(0));
    const bool has_target = node.Is("Reshape") && facts(node.input(1)).elements;
    Shape target =
        has_target ? *facts(node.input(1)).elements : facts(node.output()).shape.value_or(Shape());
    if (target.size() < 2 || from.rank() < 2) return std::nullopt;
    for (const int axis : {-1, -2}) {
      if (target.end()[axis] == from.dim(axis)) target.end()[axis] = shape_.end()[axis];
    }
    View view(shape_);
    return view.ReshapeByTarget(std::move(target)) ? std::optional(view.shape()) : std::nullopt;
  }

  // A cast that loses nothing of the operands' type, or a reshape of the leading axes.
  Refusal TakeRearrangement(const Node& node) {
    if (const DataType type = facts(node.output()).type; type != type_ && type != DataType::kFloat)
      return Declined{"the scores are cast to another type", &node};
    if (!IsReshaping(node)) return std::nullopt;
    auto shape = Reshaped(node);
    if (!shape || !std::equal(shape_.end() - 2, shape_.end(), shape->end() - 2))
      return Declined{"a reshape may mix the rows of the scores", &node};
    shape_ = *std::move(shape);
    return std::nullopt;
  }

  Refusal CheckFactors() const {
    if (!std::isnormal(static_cast<float>(attention_.scale)) || !std::isfinite(attention_.softcap))
      return Declined{"the scale is out of range"};
    for (const MaskTerm& term : attention_.mask) {
      if (term.kind != MaskTerm::Kind::kAdd && !(term.number <= kHidingScore))
        return Declined{"scores are replaced by a value that does not hide them",
                        term.value->producer()};
    }
    return std::nullopt;
  }

  // The one node that reads the weights, apart from an IsNaN, which is taken and set in `test`.
  const Node* NextReader(const Node*& test) {
    const Node* reader = nullptr;
    for (const Use& use : attention_.scores.back().value->uses()) {
      if (use.node->Is("IsNaN") && !test) {
        test = use.node;
        nodes_.push_back(test);
      } else if (!use.node->Is("Shape")) {
        if ((reader && reader != use.node) || use.node->is_exit()) return nullptr;
        reader = use.node;
      }
    }
    return reader;
  }

  Refusal TakeWeights() {
    Declined indirect{"the weights do not go straight into a product with values"};
    const Node* nan_test = nullptr;
    for (int step = 0; step < kMaxAttentionSteps; ++step) {
      const Value* weights = attention_.scores.back().value;
      const Node* reader = NextReader(nan_test);
      if (!reader) return Declined{"the weights are used elsewhere", weights->producer()};
      if (reader->Is("MatMul") && reader->input(0) == weights && reader->input(1) != weights &&
          !nan_test)
        return TakeValues(*reader);
      // Where(IsNaN(weights), 0, weights) gives zeros for a row with nothing to see.
      if (nan_test && reader == SoleUser(nan_test->output(), "Where") &&
          ScalarOf(reader->input(1)) == 0) {
        attention_.survives_empty_rows = true;
        nan_test = nullptr;
      } else if (!IsReshaping(*reader) && !reader->IsAnyOf({"Cast", "Identity"})) {
        return Declined{indirect.reason, reader};
      } else if (auto refusal = TakeRearrangement(*reader)) {
        return refusal;
      }
      Enter(*reader);
    }
    return indirect;
  }

  Refusal TakeValues(const Node& product) {
    nodes_.push_back(&product);

    if (facts(product.output()).type != type_)
      return Declined{"the values have another type than the keys", &product};
    if (facts(product.output()).rank() != std::ssize(shape_) ||
        &product.graph() != &softmax_.graph())
      return Declined{"the shape of the result is not known", &product};
    auto value = FindHeads(product.input(1), {LeadingAxes(shape_), attention_.heads}, context_);
    if (!value || Enlarges(LeadingAxes(*facts(product.input(1)).shape), LeadingAxes(shape_)))
      return Declined{"the values have no fixed head size, or are shared by the batch", &product};
    attention_.result = {product.output(), shape_};
    attention_.result.shape.back() = value->size;
    attention_.value = *std::move(value);
    return std::nullopt;
  }

  Refusal CheckScoresEnclosed() const {
    for (const auto& [scores, shape] : attention_.scores) {
      for (const Use& use : scores->uses()) {
        if (!use.node->Is("Shape") && std::ranges::find(nodes_, use.node) == nodes_.end())
          return Declined{"the scores are used elsewhere", scores->producer()};
      }
    }
    return std::nullopt;
  }

  // Any other reader of a concatenation might feed this very block.
  bool IsOnlyReadHere(const Heads& heads) const {
    std::vector<Value*> values = heads.passed;
    values.push_back(heads.source);
    return std::ranges::all_of(values, [](const Value* value) {
      return std::ranges::count_if(value->uses(), [](const Use& use) {
               return !use.node->Is("Shape") && !OnlyLeadsOut(*use.node);
             }) == 1;
    });
  }

  std::optional<Cache> FindCache(const Heads& heads) const {
    const Node* concat = Producer(heads.source, "Concat");
    const bool is_split =
        heads.layout == Layout::kSplit || (heads.layout == Layout::kMerged && heads.count == 1);
    if (!concat || concat->input_count() != 2 || &concat->graph() != &softmax_.graph() ||
        NormalizeAxis(concat->Int("axis", 0), 4) != 2 ||
        facts(heads.source).shape != heads.ShapeIn(Layout::kSplit) || !IsOnlyReadHere(heads) ||
        !is_split) {
      return std::nullopt;
    }
    const Facts& fresh = facts(concat->input(1));
    if (fresh.rank() != 4) return std::nullopt;
    auto found = FindHeads(concat->input(1), {{fresh.dim(0), heads.count}, heads.count}, context_);
    return found ? std::optional(Cache{concat->input(0), *std::move(found)}) : std::nullopt;
  }

  void TakeCaches() {
    auto key = FindCache(attention_.key);
    auto value = FindCache(attention_.value);
    if (!key || !value || key->fresh.length != value->fresh.length ||
        attention_.key.count != attention_.value.count ||
        attention_.key.source == attention_.value.source) {
      return;
    }
    attention_.key_cache = std::move(key);
    attention_.value_cache = std::move(value);
  }

  const Node& softmax_;
  FusionContext& context_;
  Attention& attention_;
  // Of the scores at the current step, as if no mask had been broadcast against them.
  Shape shape_;
  DataType type_ = DataType::kUndefined;
  std::vector<const Node*> nodes_;
};

}  // namespace

bool LooksLikeAttention(const Node& node) {
  std::vector<Step> steps;
  const Node* stop = nullptr;
  return node.Is("Softmax") && FindProduct(node.input(0), 0, steps, stop) &&
         LeadsToProduct(*node.output(), kMaxStepsToValues);
}

Refusal MatchAttention(const Node& softmax, FusionContext& context, Attention& attention) {
  return AttentionMatcher(softmax, context, attention).Match();
}

}  // namespace onnxmill::internal
