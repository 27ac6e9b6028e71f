#include <random>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "io/text.h"
#include "tests/toolkit/text_model.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/verifier.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
namespace {

using ::testing::HasSubstr;

constexpr char kBranching[] = R"(g (float[2] x, bool c) => (float[2] y) {
  a = Relu (x)
  b = Neg (a)
  y = If (c) <then_branch = t () => (float[2] p) { p = Exp (b) },
              else_branch = e () => (float[2] p) { p = Abs (x) }>
})";

TEST(Graph, CapturesAndOutputsAreUses) {
  const auto model = ParseGraph(kBranching);
  EXPECT_EQ(ValueNamed(*model, "b")->sole_user()->op_type(), "Exp");
  EXPECT_EQ(ValueNamed(*model, "x")->uses().size(), 2);
  EXPECT_TRUE(ValueNamed(*model, "y")->is_graph_output());
  EXPECT_EQ(ValueNamed(*model, "y")->sole_user(), nullptr);
}

TEST(Graph, KeepsItsOrderAsSlotsAreReused) {
  Model model;
  Graph& graph = model.graph();
  std::vector<Node*> expected;
  std::mt19937 random(1);
  for (int step = 0; step < 500; ++step) {
    Node* node = nullptr;
    if (!expected.empty() && random() % 2 == 0) {
      node = expected[random() % expected.size()];
      std::erase(expected, node);
    }
    const auto place = expected.begin() + static_cast<int>(random() % (expected.size() + 1));
    Node* before = place == expected.end() ? nullptr : *place;
    if (!node) {
      expected.insert(place, graph.AddNode({"Relu"}, {}, before));
    } else if (random() % 2 == 0) {
      graph.MoveNode(node, before);
      expected.insert(place, node);
    } else {
      graph.EraseNode(node);
    }
    ASSERT_EQ(graph.nodes(), expected) << "at step " << step;
  }
}

TEST(Graph, KnowsWhetherItHasSubgraphs) {
  const auto model = ParseGraph(kBranching);
  Node* branching = ValueNamed(*model, "y")->producer();
  Graph& other = *model->AddFunction().body;
  EXPECT_TRUE(model->graph().has_subgraphs());
  other.MoveNode(branching, nullptr);
  EXPECT_FALSE(model->graph().has_subgraphs());
  EXPECT_TRUE(other.has_subgraphs());
  other.EraseNode(branching);
  EXPECT_FALSE(other.has_subgraphs());
}

TEST(ReplaceValue, KeepsTheNameOfAnOutput) {
  const auto model = ParseGraph("g (float[2] x) => (float[2] y) { a = Relu (x) y = Neg (a) }");
  Value* old = ValueNamed(*model, "y");
  ReplaceValue(old, ValueNamed(*model, "a"));
  EraseIfUnused(old);
  EXPECT_EQ(Listing(*model), "y=Relu(x)");
}

TEST(ReplaceValue, DoesNotRenameAnInput) {
  const auto model = ParseGraph("g (float[2] x) => (float[2] y) { a = Relu (x) y = Neg (a) }");
  Value* old = ValueNamed(*model, "y");
  ReplaceValue(old, ValueNamed(*model, "x"));
  EraseIfUnused(old);
  EXPECT_EQ(Listing(*model), "y=Identity(x)");
}

TEST(EraseIfUnused, FollowsCaptures) {
  const auto model = ParseGraph(kBranching);
  Value* result = ValueNamed(*model, "y");
  model->graph().ClearOutputs();
  EraseIfUnused(result);
  EXPECT_EQ(Listing(*model), "");
  EXPECT_TRUE(ValueNamed(*model, "x")->uses().empty());
}

TEST(SortNodes, HandlesAChainTooLongForRecursion) {
  Model model;
  model.SetOpset("", 17);
  Graph& graph = model.graph();
  Value* value = graph.AddInput("x");
  Node* first = nullptr;
  for (int i = 0; i < 200'000; ++i) {
    first = graph.AddNode({"Relu"}, {value}, first);
    value = first->AddOutput(model.FreshName("v"));
  }
  EXPECT_FALSE(VerifyStructure(model).ok());
  EXPECT_TRUE(SortNodes(graph).ok());
  EXPECT_TRUE(VerifyStructure(model).ok());
}

TEST(SortNodes, NamesACycle) {
  const auto model = ParseGraph(kBranching);
  ValueNamed(*model, "a")->producer()->SetInput(0, ValueNamed(*model, "y"));
  EXPECT_THAT(SortNodes(model->graph()).message(), HasSubstr("cycle"));
}

TEST(MakeNamesUnique, RenamesInnerValuesOnly) {
  const auto model = ParseGraph(kBranching);
  MakeNamesUnique(*model);
  EXPECT_EQ(Listing(*model), "a=Relu(x) b=Neg(a) p=Exp(b) p_1=Abs(x) y=If(c)");
}

TEST(Clone, IsEqualAndIndependent) {
  const auto model = ParseGraph(kBranching);
  const auto copy = Clone(*model);
  const std::string text = ModelToText(*model, true).value();
  EXPECT_EQ(ModelToText(*copy, true).value(), text);
  ReplaceValue(ValueNamed(*copy, "b"), ValueNamed(*copy, "x"));
  EXPECT_EQ(ModelToText(*model, true).value(), text);
}

TEST(Verifier, RefusesAValueFromASiblingBranch) {
  const auto model = ParseGraph(kBranching);
  const Node& branching = *ValueNamed(*model, "y")->producer();
  branching.Subgraph("else_branch")
      ->nodes()[0]
      ->SetInput(0, branching.Subgraph("then_branch")->outputs()[0]);
  EXPECT_THAT(VerifyStructure(*model).message(), HasSubstr("Abs node with output 'p' reads 'p'"));
}

TEST(Verifier, RefusesRepeatedNamesAndUnlistedDomains) {
  const auto model = ParseGraph(kBranching);
  ValueNamed(*model, "b")->producer()->operation().domain = "other";
  EXPECT_THAT(VerifyStructure(*model).message(), HasSubstr("domain 'other'"));
  ValueNamed(*model, "b")->producer()->operation().domain = "";
  ValueNamed(*model, "a")->set_name("x");
  EXPECT_THAT(VerifyStructure(*model).message(), HasSubstr("'x' is defined twice"));
}

TEST(Verifier, ChecksSignaturesOfKnownOperatorsOnly) {
  const auto verdict = [](const std::string& node) {
    return std::string(
        VerifySignatures(*ParseGraph("g (float[2] x) => (float[2] y) {" + node + "}")).message());
  };
  EXPECT_THAT(verdict("y = Add (x)"), HasSubstr("lacks input 1"));
  EXPECT_THAT(verdict("y = Relu (x, x)"), HasSubstr("too many inputs"));
  EXPECT_THAT(verdict("y = Concat (x)"), HasSubstr("lacks attribute 'axis'"));
  EXPECT_THAT(verdict("y = Concat <axis = 0.5> (x)"), HasSubstr("wrong type"));
  EXPECT_EQ(verdict("y = custom.Add (x)"), "");
}

}  // namespace
}  // namespace onnxmill::internal
