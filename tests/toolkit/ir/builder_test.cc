#include "toolkit/ir/builder.h"

#include "gtest/gtest.h"
#include "tests/toolkit/text_model.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/verifier.h"

namespace onnxmill::internal {
namespace {

constexpr char kTwoNodes[] = "g (float[2] x) => (float[2] y) { a = Relu (x) y = Neg (a) }";

TEST(GraphBuilder, InsertsInOrderUnderFreshNames) {
  const auto model = ParseGraph(kTwoNodes);
  Node* last = ValueNamed(*model, "y")->producer();
  GraphBuilder builder(model->graph(), last, "n/");
  Value* twice = builder.Add({"Abs"}, {builder.Add({"Abs"}, {last->input(0)})});
  last->SetInput(0, builder.AddNamed("a", {"Exp"}, {twice}));
  EXPECT_EQ(Listing(*model),
            "a=Relu(x) n/Abs_output=Abs(a) n/Abs_1_output=Abs(n/Abs_output) "
            "a_1=Exp(n/Abs_1_output) y=Neg(a_1)");
  EXPECT_EQ(last->input(0)->producer()->name(), "a/Exp");
  EXPECT_TRUE(VerifyStructure(*model).ok());
}

TEST(GraphBuilder, ImportsTheDomainAndHandlesOmittedOperands) {
  const auto model = ParseGraph(kTwoNodes);
  const std::vector<Value*> outputs =
      GraphBuilder(model->graph())
          .AddWithOutputs({"Custom", {}, "other"}, {nullptr, ValueNamed(*model, "x"), nullptr},
                          {false, true});
  EXPECT_EQ(model->opset("other"), 1);
  EXPECT_EQ(outputs[0], nullptr);
  EXPECT_EQ(outputs[1]->output_index(), 1);
  EXPECT_EQ(outputs[1]->producer()->input_count(), 2);
}

TEST(GraphBuilder, SharesConstantsThroughAPoolWhileTheyExist) {
  const auto model = ParseGraph(kTwoNodes);
  ConstantPool pool;
  const auto make = [&](ConstantPool* shared) {
    return GraphBuilder(model->graph(), nullptr, "", shared).Ints({1, 2});
  };
  Value* first = make(&pool);
  EXPECT_EQ(make(&pool), first);
  EXPECT_NE(make(nullptr), first);
  EraseIfUnused(first);
  EXPECT_FALSE(make(&pool)->erased());
}

}  // namespace
}  // namespace onnxmill::internal
