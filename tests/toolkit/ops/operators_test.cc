#include "toolkit/ops/operators.h"

#include <algorithm>
#include <set>

#include "gtest/gtest.h"
#include "tests/toolkit/text_model.h"
#include "toolkit/ops/opaque.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {
namespace {

// Its last version that is not deprecated.
const Signature* Newest(const Operator& op) {
  for (int opset = NewestOpset(); opset > 0; --opset) {
    const Signature* signature = SignatureOf(op.name, op.domain, opset);
    if (signature && !signature->deprecated) return signature;
  }
  return nullptr;
}

bool HasAttribute(const Signature& signature, std::string_view name) {
  return std::ranges::count(signature.attributes, name, &Signature::Parameter::name) > 0;
}

TEST(Table, EachRowIsAnOperatorAndIsListedOnce) {
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const Operator& op : AllOperators()) {
    EXPECT_NE(Newest(op), nullptr) << op.name;
    EXPECT_TRUE(seen.emplace(op.domain, op.name).second) << op.name;
  }
}

TEST(Table, TraitsFitTheSignatures) {
  for (const Operator& op : AllOperators()) {
    SCOPED_TRACE(op.name);
    const Signature& signature = *Newest(op);
    const auto has = [&](Traits traits) { return (op.traits & traits) != 0; };
    EXPECT_TRUE(!has(trait::kUnary) || (signature.input(0) && !signature.input(1)));
    EXPECT_TRUE(!has(trait::kBroadcasts) || signature.input(1));
    EXPECT_TRUE(!has(trait::kUnary | trait::kBroadcasts) || !signature.output(1));
    EXPECT_TRUE(!has(trait::kCommutative) || (signature.input(1) && !signature.input(2)));
    EXPECT_TRUE(!has(trait::kLikeInput | trait::kRearranges | trait::kReduces) ||
                signature.input(0)->type_variable == signature.output(0)->type_variable);
    EXPECT_TRUE(!has(trait::kReduces) || HasAttribute(signature, "keepdims"));
    EXPECT_TRUE(!has(trait::kOptionalOutputs) || signature.outputs.back().optional);
    EXPECT_TRUE(!has(trait::kBlockWeight) || HasAttribute(signature, "bits"));
    EXPECT_TRUE(op.category == Category::kUndescribed || !HasAttribute(signature, "seed") ||
                has(trait::kRandom));
    const InputSet roles = op.inputs.sizes | op.inputs.parameters | op.inputs.bias;
    for (int i = 0; i < 32; ++i) EXPECT_TRUE(!Contains(roles, i) || signature.input(i));
  }
}

TEST(Table, ARuntimesSchemaFillsTheOpsetsThatOnnxLeaves) {
  EXPECT_EQ(SignatureOf("LayerNormalization", "", 16)->since_version, 1);
  EXPECT_EQ(SignatureOf("LayerNormalization", "ai.onnx", 17),
            FindSignature("LayerNormalization", 17));
  EXPECT_FALSE(SignatureOf("ImageScaler", "", 9)->deprecated);
  EXPECT_TRUE(SignatureOf("ImageScaler", "", 10)->deprecated);
  EXPECT_EQ(SignatureOf("Gelu", "", 19), nullptr);
  EXPECT_EQ(SignatureOf("Relu", "", NewestOpset() + 1), nullptr);
  EXPECT_EQ(SignatureOf("Relu", "com.example", 17), nullptr);
}

TEST(Table, ReadsTheSchemasOfTheRuntime) {
  const Signature& attention = *SignatureOf("GroupQueryAttention", kMicrosoftDomain, 17);
  EXPECT_EQ(attention.input(10)->name, "attention_bias");
  EXPECT_TRUE(attention.input(10)->optional);
  EXPECT_FALSE(attention.input(0)->optional);
  EXPECT_TRUE(attention.input(3)->AllowsTensorOf(DataType::kInt8));
  EXPECT_FALSE(attention.input(0)->AllowsTensorOf(DataType::kInt8));
  const Signature& concat = *SignatureOf("QLinearConcat", kMicrosoftDomain, 17);
  EXPECT_FALSE(concat.input(7)->homogeneous);
  EXPECT_EQ(concat.attributes[0].kind, Attribute::Kind::kInt);
  EXPECT_TRUE(concat.attributes[0].required);
}

TEST(Opsets, EachFeatureStartsWhereTheSchemasSay) {
  using Predicate = absl::FunctionRef<bool(const Signature&)>;
  const auto first = [](std::string_view name, Predicate holds) {
    for (int opset = 1; opset <= NewestOpset(); ++opset) {
      const Signature* signature = FindSignature(name, opset);
      if (signature && holds(*signature)) return opset;
    }
    return 0;
  };
  const auto with_input = [&](std::string_view name, std::string_view input) {
    return first(name, [&](const Signature& it) {
      return std::ranges::count(it.inputs, input, &Signature::Slot::name) > 0;
    });
  };
  const auto with_attribute = [&](std::string_view name, std::string_view attribute) {
    return first(name, [&](const Signature& it) { return HasAttribute(it, attribute); });
  };
  const auto with_type = [&](std::string_view name, std::string_view type) {
    return first(name, [&](const Signature& it) {
      return std::ranges::count(it.inputs[0].allowed_types, type) > 0;
    });
  };
  EXPECT_EQ(since::kBroadcasting,
            first("Add", [](const Signature& it) { return !HasAttribute(it, "broadcast"); }));
  EXPECT_EQ(since::kGemmWithoutBias,
            first("Gemm", [](const Signature& it) { return it.inputs[2].optional; }));
  EXPECT_EQ(since::kSliceInputs, with_input("Slice", "starts"));
  EXPECT_EQ(since::kSplitInput,
            first("Split", [](const Signature& it) { return !HasAttribute(it, "split"); }));
  EXPECT_EQ(since::kAxesInput, with_input("Squeeze", "axes"));
  EXPECT_EQ(since::kReductionAxesInput, with_input("ReduceMean", "axes"));
  EXPECT_EQ(since::kClipInputs, with_input("Clip", "min"));
  EXPECT_EQ(since::kPadInputs, with_input("Pad", "pads"));
  EXPECT_EQ(since::kResizeRegion, with_input("Resize", "roi"));
  EXPECT_EQ(since::kReshapeAllowZero, with_attribute("Reshape", "allowzero"));
  EXPECT_EQ(since::kShapeSlices, with_attribute("Shape", "start"));
  EXPECT_EQ(since::kIntegerClip, with_type("Clip", "tensor(int32)"));
  EXPECT_EQ(since::kBfloat16, with_type("MatMul", "tensor(bfloat16)"));
  EXPECT_EQ(since::kBfloat16Everywhere, with_type("Conv", "tensor(bfloat16)"));
  EXPECT_EQ(since::kIdentityOfSequences, with_type("Identity", "seq(tensor(float))"));
}

TEST(Nodes, RandomnessIsKnownOnlyOfDescribedOperators) {
  const auto model = ParseGraph(R"(g (float[2] x, bool mode) => (float[2] a)
      <float rate = {0.5}, bool off = {0}> {
    a = Dropout (x, rate, mode)
    b = Dropout (x, rate, off)
    c = RandomUniformLike (x)
    d = com.microsoft.BiasDropout (x, x)
    e = com.microsoft.QuickGelu (x)
  })");
  const auto node = [&](const char* name) -> Node& {
    return *ValueNamed(*model, name)->producer();
  };
  for (const char* name : {"a", "c"}) EXPECT_TRUE(IsRandom(node(name))) << name;
  for (const char* name : {"a", "c", "d"}) EXPECT_FALSE(IsDeterministic(node(name))) << name;
  for (const char* name : {"b", "e"}) EXPECT_TRUE(IsDeterministic(node(name))) << name;
}

TEST(Nodes, TypesAreKnownThroughTheOperatorsOfTheRuntime) {
  const auto model = ParseGraph(R"(g (int8[2,2] q, uint8 u, float16[2,2] h) => (int8[2,2] q)
      <float s = {0.5}, int8 z = {0}> {
    tied = com.microsoft.QLinearAdd (q, s, z, q, s, z, s, z)
    fixed = com.microsoft.MulInteger (q, z, q, z)
    undescribed = com.microsoft.Inverse (h)
    rescaled = com.microsoft.QGemm (q, s, z, q, s, z)
    requantized = com.microsoft.QGemm (q, s, z, q, s, z, "", s, u)
  })");
  ShapeAnalysis shapes;
  const auto type = [&](const char* name) { return shapes.Of(ValueNamed(*model, name)).type; };
  EXPECT_EQ(type("tied"), DataType::kInt8);
  EXPECT_EQ(type("fixed"), DataType::kInt32);
  EXPECT_EQ(type("undescribed"), DataType::kFloat16);
  EXPECT_EQ(type("rescaled"), DataType::kFloat);
  EXPECT_EQ(type("requantized"), DataType::kUint8);
}

TEST(Opaque, FindsWhatTheTableDoesNotKnowAndDisguisesItForAWhile) {
  const auto model = ParseGraph(R"(g (float[2] x) => (float[2] x) {
    attribute = Relu <leak = 1> (x)
    of_a_tool = Relu <__note = 1> (x)
    input = com.microsoft.Gelu (x, x)
    too_new = Mish (x)
    custom = com.example.Relu (x)
    typed = Cast <to = 99> (x)
    moved = Transpose (typed)
    measured = Shape (moved)
    plain = Neg (measured)
  })");
  const std::vector<Node*> opaque = FindOpaqueNodes(*model);
  std::vector<std::string> names;
  for (const Node* node : opaque) names.push_back(node->output()->name());
  EXPECT_EQ(names, (std::vector<std::string>{"attribute", "input", "too_new", "typed", "moved",
                                             "measured"}));
  {
    const ScopedDisguise disguise(*model, opaque);
    EXPECT_FALSE(opaque[0]->Is("Relu"));
    EXPECT_EQ(TrueDomain(*opaque[1]), kMicrosoftDomain);
    {
      const ScopedReveal reveal(*model);
      EXPECT_TRUE(opaque[0]->Is("Relu"));
    }
    EXPECT_FALSE(HasTrait(*opaque[0], trait::kUnary));
  }
  EXPECT_TRUE(HasTrait(*opaque[0], trait::kUnary));
  EXPECT_EQ(opaque[1]->domain(), kMicrosoftDomain);
}

}  // namespace
}  // namespace onnxmill::internal
