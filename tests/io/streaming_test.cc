// What only the library shows: how much is read, recipes, handles that outlive paths, and staging.

#include <numeric>

#include "io/save.h"
#include "io/stage.h"
#include "io/temporary_folder.h"
#include "io/text.h"
#include "io/wire/sources.h"
#include "io/wire/varint_source.h"
#include "io/wire/wire.h"
#include "runtime/onnx_runtime.h"
#include "tests/io/memory_file_system.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using testing::HasSubstr;

Tensor Counting(const Dims& dims) {
  std::vector<float> values(ElementCount(dims));
  std::iota(values.begin(), values.end(), 0.0F);
  return Tensor::FromBytes(DataType::kFloat, dims,
                           {reinterpret_cast<const char*>(values.data()), values.size() * 4});
}

std::unique_ptr<Model> Holding(const std::vector<Tensor>& tensors) {
  auto model = ParseModelText(R"(<ir_version: 8, opset_import: ["" : 17]> g () => () {})").value();
  for (const Tensor& tensor : tensors) {
    model->graph().AddOutput(model->graph().AddInitializer(model->FreshName("w"), tensor), {});
  }
  return model;
}

Tensor& Weight(const Model& model, int index) {
  return model.graph().initializers()[index]->initializer()->tensor;
}

class StreamingTest : public testing::Test {
 protected:
  SaveResult Save(const Model& model, const std::string& path, SaveOptions options = {}) {
    options.file_system = &files_;
    return SaveModel(model, path, options, resources_).value();
  }
  LoadedModel Load(const std::string& path) {
    return LoadModel(path, {.file_system = &files_}).value();
  }
  std::string Bytes(const std::string& path) { return ReadSmallFile(path, files_).value(); }

  MemoryFileSystem files_;
  Resources resources_{{.threads = 2, .max_memory = 2 << 20}};
};

TEST_F(StreamingTest, LoadingAndPlanningReadNoWeights) {
  Save(*Holding({Counting({1 << 20})}), "/a.onnx");
  const LoadedModel loaded = Load("/a.onnx");
  Weight(*loaded.model, 0) = Converted(Weight(*loaded.model, 0), DataType::kFloat16);
  const SaveResult planned = Save(*loaded.model, "/b.onnx", {.dry_run = true});
  EXPECT_LT(files_.bytes_read(), 200 << 10);
  EXPECT_FALSE(FindFile("/b.onnx", files_));
  Save(*loaded.model, "/b.onnx");
  EXPECT_EQ(planned.total_bytes(), Bytes("/b.onnx").size());
}

TEST_F(StreamingTest, DataFilesOfEitherFormatAreCutForTheBrowser) {
  const auto large = [](int64_t parts) {
    return Concatenated(std::vector(parts, Counting({1 << 20})), 0);
  };
  const auto model = Holding({large(300), large(301)});
  for (const WeightsFormat format : {WeightsFormat::kRaw, WeightsFormat::kSafetensors}) {
    const SaveResult planned =
        Save(*model, "/a.onnx", {.weights_format = format, .for_browser = true, .dry_run = true});
    EXPECT_EQ(planned.files.size(), 3);
    EXPECT_THAT(planned.warnings, testing::IsEmpty());
  }
}

TEST_F(StreamingTest, ATransposeReadsItsSourceOnceInLittleMemory) {
  const Tensor matrix = Counting({1500, 1100});
  Save(*Holding({matrix}), "/a.onnx");
  const LoadedModel loaded = Load("/a.onnx");
  Weight(*loaded.model, 0) = Transposed(Weight(*loaded.model, 0), {1, 0});
  Save(*loaded.model, "/b.onnx");
  EXPECT_LT(files_.bytes_read(), matrix.byte_size() * 1.2);
  const LoadedModel saved = Load("/b.onnx");
  EXPECT_TRUE(Weight(*saved.model, 0).ReadAll() == Transposed(matrix, {1, 0}).ReadAll());
}

TEST_F(StreamingTest, RecipesOfEverySizeComeOutTheSameWhateverTheResources) {
  std::vector<Tensor> tensors;
  for (const int64_t rows : {0, 1, 3, 40, 400}) {
    const Tensor matrix = Counting({rows, 301});
    tensors.insert(tensors.end(), {matrix, Transposed(matrix, {1, 0}), Sliced(matrix, 1, 0, 1),
                                   Converted(matrix, DataType::kBfloat16).Reshaped({rows * 301})});
  }
  const auto model = Holding(tensors);
  for (const SaveOptions& options : {SaveOptions{}, SaveOptions{.shard_size = 300 << 10},
                                     SaveOptions{.weights_format = WeightsFormat::kSafetensors}}) {
    const SaveResult result = Save(*model, "/a/m.onnx", options);
    const LoadedModel saved = Load("/a/m.onnx");
    for (size_t i = 0; i < tensors.size(); ++i) {
      EXPECT_TRUE(Weight(*saved.model, i).ReadAll() == tensors[i].ReadAll()) << i;
    }
    SaveOptions other = options;
    other.file_system = &files_;
    Resources plenty({.threads = 1});
    ASSERT_TRUE(SaveModel(*model, "/b/m.onnx", other, plenty).ok());
    for (const SavedFile& file : result.files) {
      EXPECT_TRUE(Bytes(file.path) == Bytes("/b/" + NameOf(file.path))) << file.path;
    }
  }
}

TEST_F(StreamingTest, EqualHandlesAreStoredOnce) {
  const Tensor matrix = Counting({64, 64});
  const auto model =
      Holding({Converted(matrix, DataType::kFloat16), Converted(matrix, DataType::kFloat16)});
  EXPECT_EQ(Save(*model, "/a.onnx", {.external_data = ExternalData::kAlways}).files[1].size,
            64 * 64 * 2);
}

TEST_F(StreamingTest, AModelSavesTwiceOverItsOwnFilesAndStaysTheSame) {
  const SaveOptions external = {.external_data = ExternalData::kAlways,
                                .metadata = MetadataMode::kSplit};
  const auto original = Holding({Counting({500}), Counting({700})});
  original->metadata.doc = "kept";
  Save(*original, "/a.onnx", external);
  const LoadedModel loaded = Load("/a.onnx");
  const std::string text = ModelToText(*loaded.model, true).value();
  Save(*loaded.model, "/a.onnx", {.metadata = MetadataMode::kStrip, .inputs = loaded.files});
  EXPECT_FALSE(FindFile("/a.onnx.data", files_));
  Save(*loaded.model, "/a.onnx", external);
  EXPECT_THAT(text, HasSubstr("kept"));
  EXPECT_EQ(ModelToText(*loaded.model, true).value(), text);
  EXPECT_EQ(ModelToText(*Load("/a.onnx").model, true).value(), text);
}

TEST_F(StreamingTest, ProgressRisesToTheTotal) {
  std::vector<int64_t> seen;
  const SaveResult result =
      Save(*Holding({Transposed(Counting({400, 400}), {1, 0})}), "/a.onnx",
           {.progress = [&](int64_t done, int64_t) { seen.push_back(done); }});
  EXPECT_GT(seen.size(), 3);
  EXPECT_TRUE(std::ranges::is_sorted(seen));
  EXPECT_EQ(seen.back(), result.total_bytes());
}

TEST(VarintSource, ReadsAnyRange) {
  std::string encoded;
  std::vector<int32_t> values;
  for (int i = 0; i < 20000; ++i) {
    values.push_back(i % 7 == 0 ? -i : i * (i % 5));
    io::AppendVarint(static_cast<int64_t>(values.back()), encoded);
  }
  const int64_t size = std::ssize(encoded);
  const Tensor bytes = Tensor::FromRange(DataType::kUint8, {size},
                                         {std::make_shared<io::MemorySource>(encoded), 0}, size);
  const auto source = io::VarintSource::Index(bytes, DataType::kInt32).value();
  const std::string_view raw(reinterpret_cast<const char*>(values.data()), values.size() * 4);
  ASSERT_EQ(source->size(), raw.size());
  for (size_t offset = 0; offset < raw.size(); offset += 3) {
    std::string read(std::min(raw.size() - offset, offset % 1001 == 0 ? 70000 : 1 + offset % 9),
                     '\0');
    ASSERT_TRUE(source->ReadAt(offset, std::ssize(read), read.data()).ok());
    ASSERT_EQ(read, raw.substr(offset, read.size())) << offset;
  }
}

TEST(Text, WithoutWeightsReadsNothingAndShowsSmallTensors) {
  const Tensor absent = Tensor::FromRange(DataType::kFloat, {512, 512},
                                          {std::make_shared<io::AbsentSource>("gone")}, 1 << 20);
  const std::string text = ModelToText(*Holding({absent, MakeInts({1, -2})}), false).value();
  EXPECT_THAT(text, HasSubstr("float[512, 512] w = [\"left out\""));
  EXPECT_THAT(text, HasSubstr("{1, -2}"));
}

class RealFilesTest : public testing::Test {
 protected:
  RealFilesTest() {
    const auto model = ParseModelText(R"(<ir_version: 8, opset_import: ["" : 17]>
      g (bool flag) => (float[1000] y) <float a = {0}> { y = If(flag) <
        then_branch = t () => (float[1000] p) <float b = {0}> { p = Add(a, b) },
        else_branch = e () => (float[1000] q) { q = Neg(a) }> })")
                           .value();
    for (const Graph* graph : AllGraphs(*model)) {
      for (const Value* value : graph->initializers())
        value->initializer()->tensor = Counting({1000});
    }
    EXPECT_TRUE(SaveModel(*model, path_, {}, resources_).ok());
    model_ = LoadModel(path_).value().model;
  }

  // The size of the spilled file, after seeing that the model runs and gives `factor` * i.
  int64_t SpilledBytes(double factor) {
    OnnxRuntime runtime({}, testing::TempDir(), resources_);
    const auto outputs =
        runtime.Open(*model_).value()->Run({{"flag", MakeScalar(DataType::kBool, 1)}});
    EXPECT_EQ(ToDoubles(outputs.value()[0])->back(), 999 * factor);
    const StagedModel staged = StageModel(*model_, testing::TempDir(), resources_).value();
    EXPECT_LT(staged.proto.size(), 2000);
    return staged.spill ? FindFile(staged.spill->path() + "/weights.data")->size : 0;
  }

  std::unique_ptr<TemporaryFolder> folder_ = TemporaryFolder::Make(testing::TempDir()).value();
  std::string path_ = folder_->path() + "/model.onnx";
  Resources resources_{{.threads = 1}};
  std::unique_ptr<Model> model_;
};

TEST_F(RealFilesTest, StagingPointsIntoTheInput) { EXPECT_EQ(SpilledBytes(2), 0); }

TEST_F(RealFilesTest, StagingSpillsRecipes) {
  Weight(*model_, 0) = Scaled(Weight(*model_, 0), MakeTensor(DataType::kFloat, {1}, {3}));
  EXPECT_EQ(SpilledBytes(4), 4000);
}

TEST_F(RealFilesTest, StagingSpillsWhatSubgraphsKeepBehindAHardLink) {
  ASSERT_TRUE(RealFileSystem().HardLink(path_, path_ + ".link").ok());
  EXPECT_EQ(SpilledBytes(2), 4000);
}

TEST_F(RealFilesTest, StagingSpillsAFileThatWasReplaced) {
  ASSERT_TRUE(WriteSmallFile(path_, std::string(10000, 'x')).ok());
  EXPECT_GE(SpilledBytes(2), 8000);
}

TEST_F(RealFilesTest, AnInputThatChangesUnderUsFailsTheSave) {
  std::FILE* file = std::fopen(path_.c_str(), "a");
  std::fputs("more", file);
  std::fclose(file);
  EXPECT_THAT(SaveModel(*model_, path_ + "2", {}, resources_).status().message(),
              HasSubstr("changed"));
  EXPECT_THAT(ListFolder(folder_->path()).value(), testing::ElementsAre(".in-use", "model.onnx"));
}

TEST_F(RealFilesTest, ATemporaryFolderClearsAbandonedOnesAndNoOthers) {
  const std::string abandoned = folder_->path() + "/onnxmill-temp-0123";
  ASSERT_TRUE(WriteSmallFile(abandoned + "/.in-use", "").ok());
  auto first = TemporaryFolder::Make(folder_->path()).value();
  const auto second = TemporaryFolder::Make(folder_->path()).value();
  EXPECT_FALSE(FindFile(abandoned));
  const std::string path = first->path();
  EXPECT_TRUE(FindFile(path));
  first.reset();
  EXPECT_FALSE(FindFile(path));
}

}  // namespace
}  // namespace onnxmill::internal
