// Uses nothing but the public headers.

#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "onnx/onnx_pb.h"
#include "onnxmill/onnxmill.h"

namespace onnxmill {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum absl::StatusCode;

constexpr int64_t kWidth = 64;
constexpr char kBert[] = "testdata/exports/tiny_bert.onnx";

std::string PathOf(const std::string& name) {
  return testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name() + "-" +
         name;
}

std::vector<float> Numbers() {
  std::vector<float> numbers(kWidth * kWidth);
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  return numbers;
}

std::string BytesOf(const std::vector<float>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)};
}

Tensor Matrix() {
  return Tensor::FromBytes(DataType::kFloat, {kWidth, kWidth}, BytesOf(Numbers())).value();
}

// y = Neg(x * Transpose(w))
Model Linear(const Tensor& weight = Matrix()) {
  Model model = Model::Create(18).value();
  Graph graph = model.graph();
  const Value x = graph.AddInput("x", DataType::kFloat, {"batch", kWidth});
  const Value w = graph.Add("Transpose", {graph.AddWeight("w", weight)});
  graph.AddOutput("y", graph.Add("Neg", {graph.Add("MatMul", {x, w})}), DataType::kFloat,
                  {"batch", kWidth});
  return model;
}

std::vector<std::string> Operators(Model& model) {
  std::vector<std::string> operators;
  for (const Node node : model.graph().nodes()) operators.push_back(node.op());
  return operators;
}

std::vector<double> OnlyWeight(Model& model) {
  return model.graph().weights().at(0).weight()->ToDoubles().value();
}

TEST(Library, WeightsComeFromAnywhere) {
  const std::vector<float> numbers = Numbers();
  const std::string bytes = BytesOf(numbers);
  std::ofstream(PathOf("raw")) << "abc" << bytes;
  const std::vector<int64_t> dims = {kWidth, kWidth};
  for (const auto& weight :
       {Tensor::FromMemory(DataType::kFloat, dims, numbers.data(), std::ssize(bytes)),
        Tensor::FromFile(DataType::kFloat, dims, PathOf("raw"), 3),
        Tensor::FromCallback(DataType::kFloat, dims, [&](int64_t offset, int64_t count, void* out) {
          std::memcpy(out, bytes.data() + offset, count);
          return absl::OkStatus();
        })}) {
    ASSERT_EQ(
        Optimize(Linear(weight.value()), PathOf("out.onnx"), Options().Set("verify")).status(),
        absl::OkStatus());
    Model saved = Model::Load(PathOf("out.onnx")).value();
    EXPECT_THAT(Operators(saved), ElementsAre("MatMul", "Neg"));
    EXPECT_EQ(OnlyWeight(saved)[1], kWidth);
  }
}

TEST(Library, BadTensorsAreRefused) {
  EXPECT_EQ(Tensor::FromBytes(DataType::kFloat, {2}, "123").status().code(), kInvalidArgument);
  EXPECT_EQ(Tensor::FromBytes(DataType::kFloat, {-1}, "").status().code(), kInvalidArgument);
  EXPECT_EQ(Tensor::FromFile(DataType::kFloat, {1 << 30}, kBert).status().code(),
            kFailedPrecondition);
  EXPECT_EQ(LoadSafetensors(kBert).status().code(), kFailedPrecondition);
  for (const std::string header :
       {R"({"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})", R"({"a":1})", "[]"}) {
    const int64_t length = std::ssize(header);
    std::ofstream(PathOf("w")).write(reinterpret_cast<const char*>(&length), 8) << header << "1234";
    EXPECT_EQ(LoadSafetensors(PathOf("w")).status().code(), kFailedPrecondition) << header;
  }
}

TEST(Library, ASaveLeavesAttachedFilesAlone) {
  std::ofstream(PathOf("m.onnx.data")) << "abc" << BytesOf(Numbers());
  const Model model = Linear(
      Tensor::FromFile(DataType::kFloat, {kWidth, kWidth}, PathOf("m.onnx.data"), 3).value());
  ASSERT_TRUE(model.Save(PathOf("m.onnx"), Options().Set("external-data", "always")).ok());
  EXPECT_EQ(std::filesystem::file_size(PathOf("m.onnx.data")), 3 + 4 * kWidth * kWidth);
  EXPECT_EQ(model.Save(PathOf("m.onnx.data")).status().code(), kInvalidArgument);
}

TEST(Library, APlanIsWhatASaveWrites) {
  const Options options = Options().Set("external-data", "always");
  const Report plan = Linear().Plan(PathOf("m.onnx"), options).value();
  ASSERT_EQ(plan.files.size(), 2);
  EXPECT_FALSE(std::filesystem::exists(plan.files[0].path));
  ASSERT_TRUE(Linear().Save(PathOf("m.onnx"), options).ok());
  for (const Report::File& file : plan.files)
    EXPECT_EQ(std::filesystem::file_size(file.path), file.bytes);
}

TEST(Library, LoadsBytesAndProtos) {
  ASSERT_TRUE(Linear().Save(PathOf("m.onnx"), Options().Set("external-data", "always")).ok());
  onnx::ModelProto proto;
  std::ifstream file(PathOf("m.onnx"));
  ASSERT_TRUE(proto.ParseFromIstream(&file));
  EXPECT_THAT(Model::FromBytes(proto.SerializeAsString()).status().message(),
              HasSubstr("`folder`"));
  Model from_bytes = Model::FromBytes(proto.SerializeAsString(), testing::TempDir()).value();
  Model from_proto = Model::FromProto(std::move(proto), testing::TempDir()).value();
  EXPECT_EQ(OnlyWeight(from_bytes)[5], 5);
  EXPECT_EQ(Verify(from_bytes, from_proto)->verdict, Verification::Verdict::kMatch);
  EXPECT_EQ(Model::FromBytes("not a model").status().code(), kFailedPrecondition);
}

TEST(Library, BuildsSubgraphs) {
  Model model = Model::Create(18).value();
  Graph graph = model.graph();
  const Value x = graph.AddInput("x", DataType::kFloat, {2});
  const Node choice = graph.AddNode("If", {graph.AddInput("c", DataType::kBool, {})});
  graph.AddSubgraph(choice, "then_branch").AddOutput("same", x, DataType::kFloat, {2});
  Graph other = graph.AddSubgraph(choice, "else_branch");
  other.AddOutput("leaky", other.Add("LeakyRelu", {x}, {{"alpha", 0.5F}}), DataType::kFloat, {2});
  graph.AddOutput("y", choice.output(), DataType::kFloat, {2});
  EXPECT_EQ(std::get<float>(*graph.Subgraph(choice, "else_branch")->nodes()[0].attribute("alpha")),
            0.5F);
  EXPECT_EQ(model.Optimize(Options().Set("verify")).status(), absl::OkStatus());
}

TEST(Library, WrongEditsFailTheNextJob) {
  Model stranger = Linear();
  const std::vector<std::pair<std::function<void(Graph)>, std::string>> edits = {
      {[](Graph it) { it.AddWeight("x", Matrix()); }, "'x'"},
      {[](Graph it) { it.Add("Add", {it.inputs()[0]}); }, "Add"},
      {[](Graph it) { it.SetWeight(it.weights()[0], Tensor::Scalar(1)); },
       "is float[64,64], so it can't take"},
      {[](Graph it) { it.SetInput(it.nodes()[0], 0, it.outputs()[0]); }, "cycle"},
      {[&](Graph it) { it.Add("Neg", stranger.graph().inputs()); }, "another model"},
  };
  for (const auto& [edit, message] : edits) {
    Model model = Linear();
    edit(model.graph());
    EXPECT_THAT(model.Save(PathOf("m.onnx")).status().message(), HasSubstr(message));
  }
  EXPECT_FALSE(std::filesystem::exists(PathOf("m.onnx")));
}

Pass AppendAbs() {
  return {"append-abs", [](Graph graph) {
            graph.Replace(graph.outputs()[0], graph.Add("Abs", graph.outputs()));
            return absl::OkStatus();
          }};
}

TEST(Library, RunsOwnPassesWhereTheyAreNamed) {
  Model model = Linear();
  ASSERT_EQ(model.Optimize(Options().Add(AppendAbs()).Set("passes", "append-abs")).status(),
            absl::OkStatus());
  EXPECT_THAT(Operators(model), ElementsAre("Transpose", "MatMul", "Neg", "Abs"));
  EXPECT_EQ(model.graph().outputs()[0].name(), "y");
}

TEST(Library, AFailedJobLeavesTheModelAsItWas) {
  Model model = Linear();
  const absl::Status wrong = model.Optimize(Options().Add(AppendAbs()).Set("verify")).status();
  EXPECT_EQ(wrong.code(), kAborted);
  EXPECT_THAT(wrong.message(), HasSubstr("pass 'append-abs'"));
  const Pattern thrower{"thrower", "Neg", [](Node, Patch&) { throw std::runtime_error("oops"); }};
  EXPECT_THAT(model.Optimize(Options().Add(thrower)).status().message(),
              HasSubstr("pass 'thrower': oops"));
  for (const Options& options :
       {Options().Set("fp17"), Options().Set("opset", "x"), Options().Set("dry-run"),
        Options().Add(AppendAbs()).Add(AppendAbs())})
    EXPECT_EQ(model.Optimize(options).status().code(), kInvalidArgument);
  EXPECT_THAT(Operators(model), ElementsAre("Transpose", "MatMul", "Neg"));
}

TEST(Library, PatternsSeeShapesAndAddConstants) {
  const Pattern pattern{
      "neg-as-mul", "Neg", [](Node node, Patch& patch) {
        EXPECT_THAT(patch.ShapeOf(node.input(0)).value(), ElementsAre(-1, kWidth));
        patch.Replace(node.output(),
                      patch.Add("Mul", {node.input(0), patch.Constant(Tensor::Scalar(-1))}));
      }};
  Model model = Linear();
  ASSERT_EQ(model.Convert(Options().Add(pattern).Set("verify")).status(), absl::OkStatus());
  EXPECT_THAT(Operators(model), ElementsAre("Transpose", "MatMul", "Mul"));
}

TEST(Library, CallbacksCancelAndFail) {
  std::atomic<bool> is_saving = false;
  Options options;
  options.OnProgress(
      [&](std::string_view activity, int64_t, int64_t) { is_saving = activity == "saving"; });
  options.CancelWhen([&] { return is_saving.load(); });
  EXPECT_EQ(Optimize(kBert, PathOf("m.onnx"), options).status().code(), kCancelled);
  const auto lost =
      Tensor::FromCallback(DataType::kFloat, {kWidth, kWidth},
                           [](int64_t, int64_t, void*) { return absl::DataLossError("gone"); });
  EXPECT_EQ(Linear(*lost).Save(PathOf("m.onnx")).status().code(), kDataLoss);
  EXPECT_FALSE(std::filesystem::exists(PathOf("m.onnx")));
}

TEST(Library, ACallbackThatThrowsCancels) {
  Options progress, poll;
  progress.OnProgress([](std::string_view, int64_t, int64_t) { throw std::exception(); });
  poll.CancelWhen([]() -> bool { throw std::exception(); });
  for (const Options& options : {progress, poll})
    EXPECT_EQ(Optimize(kBert, PathOf("m.onnx"), options).status().code(), kCancelled);
  EXPECT_FALSE(std::filesystem::exists(PathOf("m.onnx")));
}

TEST(Library, DiffAndProfile) {
  const Model model = Linear();
  EXPECT_TRUE(Diff(model, model).value().is_same);
  EXPECT_FALSE(Diff(model, Linear(Matrix().Transposed({1, 0}).value())).value().is_same);
  EXPECT_THAT(Profile({model}).value().text, HasSubstr("peak activations"));
}

TEST(Library, OptionsTakeNumbers) {
  Model model = Linear();
  ASSERT_TRUE(model.Convert(Options().Set("opset", 21).Set("seed", 0).Set("fp16", false)).ok());
  EXPECT_EQ(model.opset(), 21);
  EXPECT_EQ(OnlyWeight(model)[5], 5);
}

TEST(Library, OptionsKeepEveryDigitOfAFloat) {
  EXPECT_EQ(Linear().Convert(Options().Set("max-memory", 2e9)).status(), absl::OkStatus());
  EXPECT_THAT(Linear().Convert(Options().Set("seed", 1234567.5)).status().message(),
              HasSubstr("'1234567.5'"));
}

TEST(Library, ThreadsWorkOnSeparateModels) {
  const Model shared = Model::Load(kBert).value();
  std::vector<std::jthread> threads;
  for (int i = 0; i < 6; ++i) {
    threads.emplace_back([&shared, path = PathOf(std::to_string(i) + ".onnx")] {
      Model own = shared.Clone().value();
      EXPECT_EQ(own.Optimize(Options().Set("fp16").Set("verify")).status(), absl::OkStatus());
      EXPECT_EQ(own.Save(path).status(), absl::OkStatus());
    });
  }
}

}  // namespace
}  // namespace onnxmill
