// Gemm for products of two matrices, where it takes in a bias or a Transpose; MatMul for a batch of
// rows, where Gemm needs a Reshape on either side.

#include "absl/container/flat_hash_set.h"
#include "passes/simplify/passes.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

// alpha * op(a) * op(b) + beta * c.
struct MatrixProduct {
  Value* a;
  Value* b;
  Value* c;
  bool transpose_a;
  bool transpose_b;
  float alpha;
  float beta;
};

std::optional<MatrixProduct> AsProduct(const Node* node, MatchContext& context) {
  if (!node || !node->IsAnyOf({"Gemm", "MatMul"})) return std::nullopt;
  const Facts& a = context.facts(node->input(0));
  if (!IsFloat(a.type) ||
      (node->Is("MatMul") && (a.rank() != 2 || context.facts(node->input(1)).rank() != 2)))
    return std::nullopt;
  // From opset 29 on, Gemm takes a first operand of any rank.
  if (node->Is("Gemm") && context.facts(node->output()).rank() != 2) return std::nullopt;
  return MatrixProduct{node->input(0),
                       node->input(1),
                       node->input(2),
                       node->Int("transA", 0) != 0,
                       node->Int("transB", 0) != 0,
                       node->Float("alpha", 1),
                       node->Float("beta", 1)};
}

Rewrite ReplaceWithGemm(const Node& node, const MatrixProduct& product) {
  Operation gemm{"Gemm"};
  if (product.transpose_a) gemm.attributes.emplace_back("transA", 1);
  if (product.transpose_b) gemm.attributes.emplace_back("transB", 1);
  if (product.alpha != 1) gemm.attributes.emplace_back("alpha", product.alpha);
  if (product.c && product.beta != 1) gemm.attributes.emplace_back("beta", product.beta);
  return ReplaceWith(node, std::move(gemm), {product.a, product.b, product.c});
}

// Runtimes run a product between DequantizeLinear nodes as an integer kernel, in the form given.
bool IsQuantized(const MatrixProduct& product) {
  return Producer(product.b, "DequantizeLinear") != nullptr;
}

Rewrite MatchBias(const Node& node, MatchContext& context) {
  for (const int side : {0, 1}) {
    Value* result = node.input(side);
    auto product = AsProduct(result->sole_user() ? result->producer() : nullptr, context);
    if (!product || product->c || IsQuantized(*product)) continue;
    // Gemm broadcasts its bias only from 1, so sizes that merely broadcast together won't do.
    const Facts& bias = context.facts(node.input(1 - side));
    const Facts& shape = context.facts(result);
    if (!bias.shape || shape.rank() != 2 || bias.rank() > 2 || !BroadcastsInto(bias, shape))
      continue;
    product->c = node.input(1 - side);
    product->beta = 1;
    return ReplaceWithGemm(node, *product);
  }
  return Decline("it adds no bias to a product of two matrices");
}

Rewrite MatchTransposedOperand(const Node& node, MatchContext& context) {
  auto product = AsProduct(&node, context);
  if (!product || IsQuantized(*product))
    return Decline("it is not a product of two float matrices");
  if (!product->c && context.opset < since::kGemmWithoutBias)
    return Decline("Gemm needs a bias at this opset");
  const auto absorb = [&](Value*& operand, bool& is_transposed) {
    const Node* transpose = Producer(operand, "Transpose");
    if (!transpose || PermutationOf(*transpose, context.shapes) != Dims{1, 0}) return false;
    operand = transpose->input(0);
    is_transposed = !is_transposed;
    return true;
  };
  if (!absorb(product->a, product->transpose_a) && !absorb(product->b, product->transpose_b))
    return Decline("no operand is transposed");
  return ReplaceWithGemm(node, *product);
}

Rewrite MatchFlattenedRows(const Node& node, MatchContext& context) {
  const auto product =
      AsProduct(node.input(0)->sole_user() ? node.input(0)->producer() : nullptr, context);
  const Node* flatten = product ? product->a->producer() : nullptr;
  if (!flatten || !IsReshaping(*flatten) || product->transpose_a || product->alpha != 1 ||
      IsQuantized(*product) ||
      (product->c && (product->beta != 1 || context.facts(product->c).rank() != 1))) {
    return Decline("it does not follow a plain product of flattened rows");
  }
  const Facts& rows = context.facts(flatten->input(0));
  const Facts& weight = context.facts(product->b);
  const Facts& result_facts = context.facts(node.output());
  const int rank = result_facts.rank();
  if (rank < 3 || rows.rank() < rank || weight.rank() != 2)
    return Decline("it does not restore the leading axes");
  // The rows may still be split, as into heads.
  Shape joined(rows.shape->begin(), rows.shape->begin() + rank - 1);
  joined.push_back(Product(*rows.shape, rank - 1));
  if (joined.back() != weight.dim(product->transpose_b ? 1 : 0))
    return Decline("the flattening changes the rows");
  Shape restored = joined;
  restored.back() = weight.dim(product->transpose_b ? 0 : 1);
  if (result_facts.shape != restored) return Decline("it does not restore the leading axes");

  Patch patch;
  const auto a = AddReshape(patch, context.opset, flatten->input(0), rows, joined);
  if (!a) return Decline("no constant argument joins the rows");
  const Ref b = product->transpose_b
                    ? patch.Add({"Transpose", {{"perm", Dims{1, 0}}}}, {product->b})
                    : product->b;
  Ref result = patch.Add({"MatMul"}, {*a, b});
  if (product->c) result = patch.Add({"Add"}, {result, product->c});
  patch.Replace(node.output(), result);
  return patch;
}

// A Reshape to [batch, sequence, width] gives another shape where both sizes are 0, so it is not
// proven to restore its rows. It does where they are the sizes of fused attention, which takes no
// empty batch or sequence.
absl::StatusOr<int64_t> UnflattenAroundAttention(Model& model, PassContext& context) {
  const std::vector<Node*> nodes = AllNodes(model.graph());
  std::vector<Node*> attention = nodes;
  std::erase_if(attention, [](const Node* node) { return !HasTrait(*node, trait::kRejectsEmpty); });
  const auto is_gemm = [](const Node* node) { return node->Is("Gemm"); };
  if (attention.empty() || std::ranges::none_of(nodes, is_gemm)) return 0;
  ShapeAnalysis& shapes = context.usual_shapes.For(model.graph());
  absl::flat_hash_set<uint64_t> batches;
  for (const Node* block : attention) {
    if (const Facts& query = shapes.Of(block->input(0)); query.rank() >= 3)
      batches.insert(query.dim(0).key());
  }
  const auto match = [&](const Node& node, MatchContext& facts) {
    const Facts& result = facts.facts(node.output());
    if (result.rank() != 3 || !batches.contains(result.dim(0).key()))
      return Decline("it may be empty");
    return MatchFlattenedRows(node, facts);
  };
  return RunPatterns({{{"Reshape"}, match}}, model, context, shapes);
}

}  // namespace

Pass FormGemmPass() {
  return PatternPass("form-gemm",
                     "Choose between MatMul and Gemm, taking in biases, Transposes and Reshapes",
                     {{{"Add"}, MatchBias},
                      {{"Gemm", "MatMul"}, MatchTransposedOperand},
                      {{"Reshape"}, MatchFlattenedRows}});
}

Pass UnflattenProductsPass() {
  return {"unflatten-products", "Around fused attention, turn Reshape, Gemm, Reshape into MatMul",
          UnflattenAroundAttention, /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
