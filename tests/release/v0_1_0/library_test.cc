// Calls every public function of onnxmill/*.h in release 0.1.0, and reads every public field.
// Never edit this to follow a change: a user's program could not.

#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "onnx/onnx_pb.h"
#include "onnxmill/graph.h"
#include "onnxmill/jobs.h"
#include "onnxmill/model.h"
#include "onnxmill/onnxmill.h"
#include "onnxmill/options.h"
#include "onnxmill/pass.h"
#include "onnxmill/report.h"
#include "onnxmill/tensor.h"

namespace onnxmill {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr float kNumbers[] = {1, 2, 3, 4};

std::string PathOf(const std::string& name) { return testing::TempDir() + name; }

std::string Bytes() { return {reinterpret_cast<const char*>(kNumbers), sizeof kNumbers}; }

Tensor Matrix() { return Tensor::FromBytes(DataType::kFloat, {2, 2}, Bytes()).value(); }

// y = Relu(x * w)
Model Layer() {
  Model model = Model::Create(18).value();
  Graph graph = model.graph();
  const std::vector<Dimension> shape = {"batch", 2};
  const Value x = graph.AddInput("x", DataType::kFloat, shape);
  const Value product = graph.Add("MatMul", {x, graph.AddWeight("w", Matrix())});
  graph.AddOutput("y", graph.Add("Relu", {product}), DataType::kFloat, shape);
  return model;
}

std::vector<std::string> Operators(Model& model) {
  std::vector<std::string> operators;
  for (const Node node : model.graph().nodes()) operators.push_back(node.op());
  return operators;
}

TEST(Release, DataTypesHaveTheNumbersOfOnnx) {
  using enum DataType;
  int32_t number = 0;
  for (const DataType type : {kUndefined, kFloat, kUint8, kInt8, kUint16, kInt16, kInt32, kInt64,
                              kString, kBool, kFloat16, kDouble, kUint32, kUint64})
    EXPECT_EQ(type, DataType{number++});
  EXPECT_EQ(kBfloat16, DataType{16});
}

TEST(Release, Tensors) {
  std::ofstream(PathOf("raw")) << Bytes();
  std::ofstream(PathOf("shifted")) << "abc" << Bytes();
  const std::string header = R"({"w":{"dtype":"F32","shape":[2,2],"data_offsets":[0,16]}})";
  const int64_t length = std::ssize(header);
  std::ofstream(PathOf("w.safetensors")).write(reinterpret_cast<const char*>(&length), 8)
      << header << Bytes();
  const std::map<std::string, Tensor> stored = LoadSafetensors(PathOf("w.safetensors")).value();
  const Tensor::Reader reader = [](int64_t offset, int64_t count, void* out) {
    std::memcpy(out, Bytes().data() + offset, count);
    return absl::OkStatus();
  };
  const auto owner = std::make_shared<std::string>(Bytes());
  constexpr DataType kFloat = DataType::kFloat;
  for (const Tensor& tensor :
       {Matrix(), stored.at("w"), Tensor::FromMemory(kFloat, {2, 2}, kNumbers, 16).value(),
        Tensor::FromMemory(kFloat, {2, 2}, owner->data(), 16, owner).value(),
        Tensor::FromFile(kFloat, {2, 2}, PathOf("raw")).value(),
        Tensor::FromFile(kFloat, {2, 2}, PathOf("shifted"), 3).value(),
        Tensor::FromCallback(kFloat, {2, 2}, reader).value()}) {
    EXPECT_EQ(tensor.type(), kFloat);
    EXPECT_THAT(tensor.dims(), ElementsAre(2, 2));
    EXPECT_EQ(tensor.byte_size(), 16);
    EXPECT_THAT(tensor.ToDoubles().value(), ElementsAre(1, 2, 3, 4));
    float third = 0;
    EXPECT_EQ(tensor.Read(8, 4, &third), absl::OkStatus());
    EXPECT_EQ(third, 3);
  }
  EXPECT_THAT(Tensor::Scalar(0.5F).ToDoubles().value(), ElementsAre(0.5));
  EXPECT_THAT(Tensor::Ints({5, 6}).ToDoubles().value(), ElementsAre(5, 6));
}

TEST(Release, ReadingAGraph) {
  Model model = Layer();
  const Graph graph = model.graph();
  const Value x = graph.inputs().at(0), y = graph.outputs().at(0), w = graph.weights().at(0);
  const Node product = graph.nodes().at(0);
  EXPECT_FALSE(static_cast<bool>(Value()));
  EXPECT_EQ(x.name(), "x");
  EXPECT_TRUE(x.users() == std::vector<Node>{product});
  EXPECT_TRUE(y.is_output() && y.producer() == graph.nodes().at(1));
  EXPECT_EQ(w.weight()->byte_size(), 16);
  EXPECT_EQ(product.op(), "MatMul");
  EXPECT_EQ(product.name(), graph.nodes().at(0).name());
  EXPECT_TRUE(product.inputs() == (std::vector<Value>{x, w}));
  EXPECT_TRUE(product.input(1) == w && !product.input(2));
  EXPECT_TRUE(product.outputs() == std::vector<Value>{product.output()});
  EXPECT_TRUE(product.output(0) != x && !product.output(1));
}

TEST(Release, AttributesOfEveryKind) {
  Model model = Model::Create(18).value();
  model.ImportDomain("example", 3);
  EXPECT_EQ(model.opset(), 18);
  EXPECT_EQ(model.opset("example"), 3);
  const Attributes attributes = {{"i", int64_t{1}},
                                 {"f", 2.0F},
                                 {"s", std::string("three")},
                                 {"t", Tensor::Scalar(4)},
                                 {"is", std::vector<int64_t>{5}},
                                 {"fs", std::vector<float>{6}},
                                 {"ss", std::vector<std::string>{"seven"}}};
  const Node node = model.graph().AddNode("example.Op", {}, attributes, 2);
  const auto get = [&](const char* name) -> AttributeValue { return node.attribute(name).value(); };
  EXPECT_EQ(node.outputs().size(), 2);
  EXPECT_EQ(std::get<int64_t>(get("i")), 1);
  EXPECT_EQ(std::get<float>(get("f")), 2);
  EXPECT_EQ(std::get<std::string>(get("s")), "three");
  EXPECT_THAT(std::get<Tensor>(get("t")).ToDoubles().value(), ElementsAre(4));
  EXPECT_THAT(std::get<std::vector<int64_t>>(get("is")), ElementsAre(5));
  EXPECT_THAT(std::get<std::vector<float>>(get("fs")), ElementsAre(6));
  EXPECT_THAT(std::get<std::vector<std::string>>(get("ss")), ElementsAre("seven"));
}

TEST(Release, EditingAGraph) {
  Model model = Layer();
  Graph graph = model.graph();
  const Value x = graph.inputs().at(0);
  const Tensor zeros = Tensor::FromBytes(DataType::kFloat, {2, 2}, std::string(16, 0)).value();
  const Value w = graph.SetWeight(graph.weights().at(0), zeros);
  EXPECT_THAT(w.weight()->ToDoubles().value(), ElementsAre(0, 0, 0, 0));
  graph.SetInput(graph.nodes().at(0), 0, graph.Add("LeakyRelu", {x}, {{"alpha", 0.5F}}));
  const Node relu = graph.nodes().at(1);
  graph.Replace(relu.output(), graph.Add("Abs", relu.inputs()));

  const Node choice = graph.AddNode("If", {graph.AddInput("c", DataType::kBool, {})});
  for (const char* name : {"then_branch", "else_branch"}) {
    Graph branch = graph.AddSubgraph(choice, name);
    branch.AddOutput(name, branch.Add("Neg", {x}), DataType::kFloat, {"batch", 2});
  }
  graph.AddOutput("z", choice.output(), DataType::kFloat, {"batch", 2});
  EXPECT_EQ(graph.Subgraph(choice, "else_branch")->nodes().at(0).op(), "Neg");
  ASSERT_EQ(model.Convert().status(), absl::OkStatus());
  EXPECT_THAT(Operators(model), testing::UnorderedElementsAre("LeakyRelu", "MatMul", "Abs", "If"));
}

TEST(Release, SavingAndLoading) {
  Model model = Model::Create(1).value();
  model = Layer();
  model.SetProperty("author", "someone");
  const std::string path = PathOf("saved.onnx");
  const Report plan = model.Plan(path).value();
  EXPECT_FALSE(std::filesystem::exists(path));
  const Report saved = model.Save(path).value();
  const Report::File& file = saved.files.at(0);
  EXPECT_EQ(file.path, path);
  EXPECT_EQ(file.bytes, std::filesystem::file_size(path));
  EXPECT_EQ(file.bytes, plan.files.at(0).bytes);
  EXPECT_THAT(saved.text, HasSubstr("MatMul"));
  EXPECT_THAT(saved.json, HasSubstr("\"files\""));
  EXPECT_EQ(saved.warnings, std::vector<std::string>());

  onnx::ModelProto proto;
  std::ifstream stream(path);
  ASSERT_TRUE(proto.ParseFromIstream(&stream));
  EXPECT_EQ(proto.metadata_props(0).value(), "someone");
  const std::string bytes = proto.SerializeAsString();
  const std::string folder = testing::TempDir();
  absl::StatusOr<Model> copies[] = {model.Clone(),
                                    Model::Load(path),
                                    Model::FromBytes(bytes),
                                    Model::FromBytes(bytes, folder),
                                    Model::FromProto(onnx::ModelProto(proto)),
                                    Model::FromProto(std::move(proto), folder)};
  for (absl::StatusOr<Model>& copy : copies)
    EXPECT_THAT(Operators(copy.value()), ElementsAre("MatMul", "Relu"));

  const Options newer = Options().Set("opset", 19);
  EXPECT_EQ(model.Plan(path, newer).status(), absl::OkStatus());
  EXPECT_EQ(model.Save(path, newer).status(), absl::OkStatus());
  EXPECT_EQ(Model::Load(path)->opset(), 19);
  EXPECT_EQ(model.Optimize().status(), absl::OkStatus());
  EXPECT_EQ(model.Convert(newer).status(), absl::OkStatus());
  EXPECT_EQ(model.opset(), 19);
}

TEST(Release, Jobs) {
  const Model model = Layer();
  const std::string a = PathOf("a.onnx"), b = PathOf("b.onnx");
  Options options;
  options.Set("fp16").Set("target", "ort-cpu").Set("verify", true).Set("tolerance", 0.01);
  ASSERT_EQ(Convert(model, a).status(), absl::OkStatus());
  EXPECT_EQ(Convert(a, b, options).status(), absl::OkStatus());
  EXPECT_EQ(Optimize(a.c_str(), b).status(), absl::OkStatus());
  EXPECT_EQ(Optimize(Source(a), b, options).status(), absl::OkStatus());
  EXPECT_THAT(Inspect(a)->text, HasSubstr("Relu"));
  EXPECT_THAT(Inspect(model, Options().Set("threads", 1))->json, HasSubstr("Relu"));

  const Verification same = Verify(a, model).value();
  EXPECT_EQ(same.verdict, Verification::Verdict::kMatch);
  EXPECT_EQ(same.reason, "");
  EXPECT_THAT(same.report.text, HasSubstr("match"));
  Model other = Layer();
  other.graph().Replace(other.graph().outputs().at(0), other.graph().inputs().at(0));
  EXPECT_EQ(Verify(a, other, Options().Set("seed", 1))->verdict, Verification::Verdict::kMismatch);
  EXPECT_EQ(Verification().verdict, Verification::Verdict::kInconclusive);

  const Options training = Options().Set("requires-grad", "w").Set("loss", "mse");
  EXPECT_EQ(TrainArtifacts(model, PathOf("training"), training).status(), absl::OkStatus());
  EXPECT_TRUE(std::filesystem::exists(PathOf("training/checkpoint")));
  EXPECT_THAT(std::string(Version()), testing::ContainsRegex("^[0-9]+\\.[0-9]+\\.[0-9]+"));
}

TEST(Release, StatusCodes) {
  using enum absl::StatusCode;
  const auto code = [](const Options& options, const std::string& output = "out.onnx") {
    return Optimize(Layer(), PathOf(output), options).status().code();
  };
  std::ofstream(PathOf("file")) << "not a folder";
  EXPECT_EQ(code(Options().Set("fp16").Set("verify").Set("tolerance", 0)), kAborted);
  EXPECT_EQ(code(Options().Set("no-such-flag")), kInvalidArgument);
  EXPECT_EQ(Model::Load(PathOf("file")).status().code(), kFailedPrecondition);
  EXPECT_EQ(code({}, "file/out.onnx"), kUnavailable);
  EXPECT_EQ(code(Options().CancelWhen([] { return true; })), kCancelled);
}

TEST(Release, PassesOfOnesOwn) {
  const auto relu_to_clip = [](Node node, Patch& patch) {
    EXPECT_EQ(patch.opset(), 18);
    EXPECT_EQ(patch.TypeOf(node.input(0)), DataType::kFloat);
    EXPECT_THAT(patch.ShapeOf(node.input(0)).value(), ElementsAre(-1, 2));
    const Patch::Operand zero = patch.Constant(Tensor::Scalar(0));
    const Patch::Operand clipped = patch.Add("Clip", {node.input(0), zero, Patch::Operand()});
    patch.Replace(node.output(), patch.Add("LeakyRelu", {clipped}, {{"alpha", 0.5F}}));
  };
  size_t nodes_seen = 0;
  const auto count = [&](Graph graph) {
    nodes_seen = graph.nodes().size();
    return absl::OkStatus();
  };
  std::set<std::string> activities;
  const Options::Progress progress = [&](std::string_view activity, int64_t, int64_t) {
    activities.emplace(activity);
  };
  Options options;
  options.Add(Pattern{.name = "relu-to-clip", .op = "Relu", .match = relu_to_clip})
      .Add(Pass{.name = "count", .run = count})
      .OnProgress(progress)
      .Set("verify");
  Model model = Layer();
  ASSERT_EQ(model.Optimize(options).status(), absl::OkStatus());
  EXPECT_EQ(nodes_seen, 3);
  EXPECT_THAT(Operators(model), testing::Not(testing::Contains("Relu")));
  EXPECT_FALSE(activities.empty());
}

}  // namespace
}  // namespace onnxmill
