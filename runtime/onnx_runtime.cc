#include "runtime/onnx_runtime.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "io/stage.h"
#include "runtime/fork_gate.h"
#include "runtime/library.h"
#include "runtime/values.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

// A model of no more nodes runs in less time than it takes to start threads.
constexpr int64_t kFewNodes = 8;

bool IsSequence(const Type& type) {
  return type.kind == Type::Kind::kSequence ||
         (type.kind == Type::Kind::kOptional && !type.inner.empty() && IsSequence(type.inner[0]));
}

class OpenSession : public RuntimeSession {
 public:
  OpenSession(const OrtLibrary& ort, const Model& model, StagedModel staged, OrtSession* session)
      : ort_(ort), staged_(std::move(staged)), session_(session, ort.api->ReleaseSession) {
    std::string().swap(staged_.proto);
    for (const Value* input : model.graph().inputs()) {
      if (input->declaration() && IsSequence(input->declaration()->type))
        sequence_inputs_.insert(input->name());
    }
    for (const Value* output : model.graph().outputs()) output_names_.push_back(output->name());
  }

  ~OpenSession() override {
    const std::shared_lock inside(ForkGate());
    session_.reset();
  }

  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<NamedTensor>& inputs) override {
    MILL_ASSIGN_OR_RETURN(Outputs outputs, Evaluate(inputs, /*tensors_only=*/true));
    std::vector<Tensor> tensors;
    tensors.reserve(outputs.size());
    for (std::vector<Tensor>& output : outputs) tensors.push_back(std::move(output[0]));
    return tensors;
  }

  absl::StatusOr<Outputs> RunAny(const std::vector<NamedTensor>& inputs) override {
    return Evaluate(inputs, /*tensors_only=*/false);
  }

 private:
  absl::StatusOr<Outputs> Evaluate(const std::vector<NamedTensor>& inputs, bool tensors_only) {
    const std::shared_lock inside(ForkGate());
    MILL_ASSIGN_OR_RETURN(std::vector<OrtOwned<OrtValue>> values, Compute(inputs));
    Outputs outputs(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string label = absl::StrCat("output '", output_names_[i], "'");
      MILL_RETURN_IF_ERROR(InContext(label, AppendTensors(ort_, values[i].get(), outputs[i])));
      int is_tensor = 0;
      if (outputs[i].size() == 1)
        MILL_RETURN_IF_ERROR(ort_.Check(ort_.api->IsTensor(values[i].get(), &is_tensor)));
      if (tensors_only && !is_tensor) return ModelError(label, " is not a tensor");
      values[i].reset();
    }
    return outputs;
  }

  absl::StatusOr<std::vector<OrtOwned<OrtValue>>> Compute(const std::vector<NamedTensor>& inputs) {
    std::map<std::string, std::vector<Tensor>> by_name;
    for (const NamedTensor& input : inputs) by_name[input.name].push_back(input.tensor);
    std::vector<OrtOwned<OrtValue>> owners;
    std::vector<const OrtValue*> fed;
    std::vector<const char*> fed_names;
    for (const auto& [name, tensors] : by_name) {
      auto value = sequence_inputs_.contains(name) ? ToOrtSequence(ort_, tensors)
                                                   : ToOrtTensor(ort_, tensors[0]);
      MILL_RETURN_IF_ERROR(InContext(absl::StrCat("input '", name, "'"), value.status()));
      fed.push_back(owners.emplace_back(*std::move(value)).get());
      fed_names.push_back(name.c_str());
    }
    std::vector<const char*> wanted;
    wanted.reserve(output_names_.size());
    for (const std::string& name : output_names_) wanted.push_back(name.c_str());
    std::vector<OrtValue*> results(wanted.size());
    absl::Status status =
        ort_.Check(ort_.api->Run(session_.get(), nullptr, fed_names.data(), fed.data(), fed.size(),
                                 wanted.data(), wanted.size(), results.data()));
    owners.clear();
    for (OrtValue* result : results) owners.emplace_back(result, ort_.api->ReleaseValue);
    if (!status.ok()) return status;
    return owners;
  }

  const OrtLibrary& ort_;
  StagedModel staged_;  // Outlives the session, which reads its files.
  OrtOwned<OrtSession> session_;
  absl::flat_hash_set<std::string> sequence_inputs_;
  std::vector<std::string> output_names_;
};

absl::StatusOr<OrtOwned<OrtSessionOptions>> DefaultSettings(const OrtLibrary& ort,
                                                            const RuntimeOptions& options,
                                                            int threads) {
  OrtSessionOptions* settings = nullptr;
  MILL_RETURN_IF_ERROR(ort.Check(ort.api->CreateSessionOptions(&settings)));
  OrtOwned<OrtSessionOptions> owner(settings, ort.api->ReleaseSessionOptions);
  MILL_RETURN_IF_ERROR(ort.Check(ort.api->SetIntraOpNumThreads(settings, threads)));
  for (const std::string& path : options.custom_ops) {
    const std::string name = path.find('/') == std::string::npos ? "./" + path : path;
    const absl::Status status =
        ort.Check(ort.api->RegisterCustomOpsLibrary_V2(settings, name.c_str()));
    if (!status.ok()) return IoError("--custom-ops: can't use ", path, ": ", status.message());
  }
  return owner;
}

// No rewrites, no private copy of a weight, and no memory held back between runs.
absl::Status RunAsWritten(const OrtLibrary& ort, const Model& model, OrtSessionOptions* settings) {
  const OrtApi& api = *ort.api;
  MILL_RETURN_IF_ERROR(ort.Check(api.SetSessionGraphOptimizationLevel(settings, ORT_DISABLE_ALL)));
  MILL_RETURN_IF_ERROR(ort.Check(api.DisableCpuMemArena(settings)));
  MILL_RETURN_IF_ERROR(ort.Check(api.DisableMemPattern(settings)));
  MILL_RETURN_IF_ERROR(
      ort.Check(api.AddSessionConfigEntry(settings, "session.intra_op.allow_spinning", "0")));
  // MatMulNBits heeds its accuracy level only with a packed copy, and is too exact without.
  const auto needs_packing = [](const Node* node) {
    return node->Is("MatMulNBits", kMicrosoftDomain) && node->Int("accuracy_level", 0) > 1;
  };
  if (std::ranges::any_of(AllNodes(model.graph()), needs_packing)) return absl::OkStatus();
  return ort.Check(api.AddSessionConfigEntry(settings, "session.disable_prepacking", "1"));
}

// An IR version only announces features, so a library that has those which the model uses can run
// it under an older one. Of a field that is serialized twice, the last one counts.
absl::StatusOr<OrtSession*> CreateFromProto(OrtLibrary& ort, const OrtSessionOptions* settings,
                                            int64_t ir_version, std::string& proto) {
  const int64_t newest = ort.newest_ir_version;
  if (ir_version > newest) proto += {'\x08', static_cast<char>(newest)};
  OrtSession* session = nullptr;
  absl::Status status = ort.Check(ort.api->CreateSessionFromArray(
      ort.environment, proto.data(), proto.size(), settings, &session));
  if (status.ok()) return session;

  constexpr std::string_view kRefusal = "max supported IR version: ";
  const std::string message(status.message());
  const size_t at = message.find(kRefusal);
  if (at == std::string::npos) return status;
  const int64_t limit = std::strtol(message.c_str() + at + kRefusal.size(), nullptr, 10);
  if (limit <= 0 || limit >= std::min({ir_version, newest, int64_t{128}})) return status;
  ort.newest_ir_version = limit;
  return CreateFromProto(ort, settings, ir_version, proto);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> OnnxRuntime::Open(const Model& model) {
  return Open(model, Mode::kRepeatable);
}

absl::StatusOr<std::unique_ptr<RuntimeSession>> OnnxRuntime::Open(const Model& model, Mode mode) {
  MILL_ASSIGN_OR_RETURN(StagedModel staged, StageModel(model, temp_dir_, resources_));
  return Open(model, mode, std::move(staged));
}

absl::StatusOr<std::unique_ptr<RuntimeSession>> OnnxRuntime::Open(const Model& model, Mode mode,
                                                                  StagedModel staged) {
  const std::shared_lock inside(ForkGate());
  MILL_ASSIGN_OR_RETURN(OrtLibrary* const ort, OrtLibrary::Get(options_.library));
  const Graph& graph = model.graph();
  const bool is_small = graph.node_count() <= kFewNodes && model.functions.empty() &&
                        std::ranges::all_of(graph.nodes(), [](const Node* node) {
                          return node->subgraphs().empty();
                        });
  const int threads = mode == Mode::kRepeatable || is_small ? 1 : resources_.threads();
  MILL_ASSIGN_OR_RETURN(const auto settings, DefaultSettings(*ort, options_, threads));
  if (mode != Mode::kDeployed) MILL_RETURN_IF_ERROR(RunAsWritten(*ort, model, settings.get()));
  MILL_RETURN_IF_ERROR(ort->Check(ort->api->AddSessionConfigEntry(
      settings.get(), "session.model_external_initializers_file_folder_path",
      staged.data_folder.c_str())));
  MILL_ASSIGN_OR_RETURN(OrtSession* const session,
                        CreateFromProto(*ort, settings.get(), model.ir_version, staged.proto));
  return std::make_unique<OpenSession>(*ort, model, std::move(staged), session);
}

absl::StatusOr<std::unique_ptr<RuntimeSession>> OnnxRuntime::OpenAsDeployed(const std::string& path,
                                                                            const Model& model) {
  const std::shared_lock inside(ForkGate());
  MILL_ASSIGN_OR_RETURN(const OrtLibrary* const ort, OrtLibrary::Get(options_.library));
  MILL_ASSIGN_OR_RETURN(const auto settings, DefaultSettings(*ort, options_, resources_.threads()));
  OrtSession* session = nullptr;
  MILL_RETURN_IF_ERROR(ort->Check(
      ort->api->CreateSession(ort->environment, path.c_str(), settings.get(), &session)));
  return std::make_unique<OpenSession>(*ort, model, StagedModel(), session);
}

absl::StatusOr<std::string> OnnxRuntime::Version() {
  const std::shared_lock inside(ForkGate());
  MILL_ASSIGN_OR_RETURN(const OrtLibrary* const ort, OrtLibrary::Get(options_.library));
  MILL_RETURN_IF_ERROR(DefaultSettings(*ort, options_, 1).status());
  return ort->version;
}

bool LacksKernel(const absl::Status& status) {
  constexpr std::string_view kSigns[] = {"Could not find an implementation", "Kernel not found",
                                         "is not a registered function/op",
                                         "Current official support for domain"};
  return std::ranges::any_of(kSigns, [&](std::string_view sign) {
    return status.message().find(sign) != std::string_view::npos;
  });
}

}  // namespace onnxmill::internal
