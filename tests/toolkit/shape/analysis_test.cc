#include "toolkit/shape/analysis.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/toolkit/text_model.h"
#include "toolkit/shape/usual_shapes.h"

namespace onnxmill::internal {
namespace {

using ::testing::MatchesRegex;

// The shape of `y`, given `x` and some constants; its declared shape is wrong on purpose.
std::string ShapeOfY(const std::string& nodes) {
  const auto model = ParseGraph(
      "g (float[B,S,8] x, float[B,P,8] past, bool c) => (float[9] y) <int64[1] zero = {0}, "
      "int64[1] one = {1}, "
      "int64[1] open = {-1}, int64 i0 = {0}, int64 i1 = {1}, int64[4] heads = {0, 0, -1, 4}> {" +
      nodes + "}");
  UsualShapes usual;
  const auto& shape = usual.For(model->graph()).Of(ValueNamed(*model, "y")).shape;
  return shape ? ToString(*shape) : "unknown";
}

TEST(ShapeAnalysis, FollowsSymbols) {
  EXPECT_EQ(ShapeOfY("y = Reshape (x, heads)"), "[B,S,2,4]");
  EXPECT_EQ(ShapeOfY("t = Transpose <perm = [0, 2, 1]> (past) y = MatMul (x, t)"), "[B,S,P]");
  EXPECT_THAT(ShapeOfY("y = Concat <axis = 1> (past, x)"), MatchesRegex(R"(\[B,(P\+S|S\+P),8\])"));
  EXPECT_EQ(ShapeOfY("d = Shape (x) s = Gather (d, i1) y = Range (i0, s, i1)"), "[S]");
  EXPECT_EQ(ShapeOfY("y = MaxPool <kernel_shape = [3], strides = [2]> (x)"), "[B,S,3]");
}

TEST(ShapeAnalysis, PassesSymbolsThroughOnnxsRules) {
  EXPECT_EQ(ShapeOfY("y = ArgMax <axis = 2> (x)"), "[B,S,1]");
}

TEST(ShapeAnalysis, TellsUnknownRankUnknownSizeZeroAndScalarApart) {
  EXPECT_EQ(ShapeOfY("y = Squeeze (x)"), "unknown");
  EXPECT_THAT(ShapeOfY("y = NonZero (x)"), MatchesRegex(R"(\[3,\?.*\])"));
  EXPECT_EQ(ShapeOfY("y = Slice (x, zero, zero, one)"), "[B,0,8]");
  EXPECT_EQ(ShapeOfY("y = ReduceSum <keepdims = 0> (x)"), "[]");
}

TEST(ShapeAnalysis, DoesNotTrustDeclaredShapes) {
  EXPECT_EQ(ShapeOfY("y = custom.Thing (x)"), "unknown");
}

TEST(ShapeAnalysis, KeepsWhatBranchesAgreeOn) {
  EXPECT_THAT(ShapeOfY("y = If (c) <then_branch = t () => (float[] p) { p = Neg (x) },"
                       "else_branch = e () => (float[] q) { q = Neg (past) }>"),
              MatchesRegex(R"(\[\?.*,\?.*,8\])"));
}

// Whether `a` and `b`, of one declared shape, have the same first size after `nodes`.
bool AreTied(const std::string& nodes, const std::string& name_in_b = "N") {
  const auto model =
      ParseGraph("g (float[N,4] a, float[" + name_in_b + ",4] b) => (float[] y) {" + nodes + "}");
  const Value* a = ValueNamed(*model, "a");
  const Value* b = ValueNamed(*model, "b");
  ShapeAnalysis proven;
  const Dim first = proven.Of(a).dim(0);
  EXPECT_NE(first, proven.Of(b).dim(0));
  UsualShapes usual;
  ShapeAnalysis& shapes = usual.For(model->graph());
  return shapes.Of(a).dim(0) == shapes.Of(b).dim(0);
}

TEST(UsualShapes, TiesSizesOfOneNameThatANodeMatchesUp) {
  EXPECT_TRUE(AreTied("y = Add (a, b)"));
  EXPECT_TRUE(AreTied("y = Concat <axis = 1> (a, b)"));
  EXPECT_TRUE(AreTied("t = Transpose (a) y = MatMul (t, b)"));
  EXPECT_TRUE(AreTied("s = Shape (b) f = Flatten <axis = 0> (a) y = Reshape (f, s)"));
  EXPECT_FALSE(AreTied("y = Add (a, b)", "M"));
  EXPECT_FALSE(AreTied("y = Concat <axis = 0> (a, b)"));
  EXPECT_FALSE(AreTied("t = Transpose (b) y = MatMul (a, t)"));
}

// [1, 6] may become [2, 3].
TEST(UsualShapes, DoesNotTieSizesThatAReshapeRegroups) {
  const auto model = ParseGraph(
      "g (float[B,S] a, float[B,S] b) => (float[] y) { s = Shape (b) y = Reshape (a, s) }");
  UsualShapes usual;
  ShapeAnalysis& shapes = usual.For(model->graph());
  const Dim batch = shapes.Of(ValueNamed(*model, "a")).dim(0);
  EXPECT_NE(batch, shapes.Of(ValueNamed(*model, "b")).dim(0));
}

// With S = 0 the target is [0, -1], which copies B.
TEST(ShapeAnalysis, KnowsThatAComputedZeroCopies) {
  EXPECT_THAT(
      ShapeOfY(
          "d = Shape (x) s = Gather (d, one) t = Concat <axis = 0> (s, open) y = Reshape (x, t)"),
      MatchesRegex(R"(\[\?.*)"));
}

}  // namespace
}  // namespace onnxmill::internal
