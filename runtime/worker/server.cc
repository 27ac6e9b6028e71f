#include "runtime/worker/server.h"

#include <malloc.h>
#include <unistd.h>

#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "runtime/worker/channel.h"
#include "runtime/worker/filling_allocator.h"
#include "runtime/worker/library.h"
#include "runtime/worker/protocol.h"
#include "runtime/worker/values.h"

namespace onnxmill::internal {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned kStandBySeconds = 3;

struct Settings {
  explicit Settings(Channel& channel)
      : threads(static_cast<int>(channel.GetInt())),
        is_as_written(channel.GetInt() != 0),
        fill(channel.GetInt()),
        entries(channel.GetTexts()),
        custom_ops(channel.GetTexts()),
        profile(channel.GetText()) {}

  int threads;
  bool is_as_written;
  int64_t fill;
  std::vector<std::string> entries;
  std::vector<std::string> custom_ops;
  std::string profile;
};

struct Run {
  struct Output {
    bool is_tensor = false;
    std::vector<OrtOwned<OrtValue>> tensors;
  };

  std::vector<std::string> input_names;
  std::vector<OrtOwned<OrtValue>> inputs;
  std::vector<Output> outputs;
  std::chrono::nanoseconds time{};
  std::string failure;
};

// Runs `work`. A refusal goes into `failure`, after `context`, unless an earlier one is there.
template <typename Work>
void Attempt(std::string& failure, const std::string& context, Work work) {
  try {
    work();
  } catch (const Refusal& refusal) {
    if (failure.empty()) failure = context + refusal.what();
  }
}

std::vector<const char*> CStrings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

class Server {
 public:
  explicit Server(int socket) : channel_(socket) {}

  // Returns false when there will be no more.
  bool AnswerOne() {
    const auto request = static_cast<WorkerRequest>(channel_.GetInt());
    alarm(0);
    switch (request) {
      case WorkerRequest::kLoad:
        Load();
        break;
      case WorkerRequest::kTrySettings:
        Reply([&] { MakeOptions(Settings(channel_)); });
        break;
      case WorkerRequest::kOpen:
        Reply([&] { Open(); });
        break;
      case WorkerRequest::kRun:
        RunAll();
        break;
      case WorkerRequest::kClose:
        session_.reset();
        malloc_trim(0);
        PutStatus("");
        break;
      case WorkerRequest::kStandBy:
        alarm(kStandBySeconds);
        break;
      case WorkerRequest::kPing:
        PutStatus("");
        break;
      case WorkerRequest::kNone:
        return false;
    }
    channel_.Flush();
    return true;
  }

 private:
  void PutStatus(const std::string& failure) {
    channel_.PutTexts(TakeLog());
    channel_.PutText(failure);
  }

  template <typename Work>
  bool Reply(Work work) {
    std::string failure;
    Attempt(failure, "", work);
    PutStatus(failure);
    return failure.empty();
  }

  void Load() {
    const std::string path = channel_.GetText();
    codec_.emplace(ort_, channel_.GetInts());
    if (Reply([&] { ort_.Load(path); })) channel_.PutText(ort_.version);
  }

  OrtOwned<OrtSessionOptions> MakeOptions(const Settings& settings) const {
    const OrtApi& api = *ort_.api;
    OrtSessionOptions* options = nullptr;
    ort_.Check(api.CreateSessionOptions(&options));
    OrtOwned<OrtSessionOptions> owner(options, api.ReleaseSessionOptions);
    ort_.Check(api.SetIntraOpNumThreads(options, settings.threads));
    for (const std::string& path : settings.custom_ops)
      ort_.Check(api.RegisterCustomOpsLibrary_V2(options, path.c_str()));
    if (!settings.profile.empty())
      ort_.Check(api.EnableProfiling(options, settings.profile.c_str()));
    // No rewrites, and no memory held back between runs.
    if (settings.is_as_written) {
      ort_.Check(api.SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL));
      ort_.Check(api.DisableCpuMemArena(options));
      ort_.Check(api.DisableMemPattern(options));
    }
    if (settings.fill >= 0) UseFilledMemory(ort_, static_cast<uint8_t>(settings.fill), options);
    const std::vector<const char*> entries = CStrings(settings.entries);
    for (size_t i = 0; i + 1 < entries.size(); i += 2)
      ort_.Check(api.AddSessionConfigEntry(options, entries[i], entries[i + 1]));
    return owner;
  }

  void Open() {
    const Settings settings(channel_);
    const bool is_path = channel_.GetInt() != 0;
    const std::string model = channel_.GetText();
    output_names_ = channel_.GetTexts();
    if (!channel_.ok()) return;
    const OrtOwned<OrtSessionOptions> options = MakeOptions(settings);
    const OrtApi& api = *ort_.api;
    OrtSession* session = nullptr;
    ort_.Check(is_path ? api.CreateSession(ort_.environment, model.c_str(), options.get(), &session)
                       : api.CreateSessionFromArray(ort_.environment, model.data(), model.size(),
                                                    options.get(), &session));
    session_ = {session, api.ReleaseSession};
  }

  void RunAll() {
    std::vector<Run> runs(channel_.GetCount());
    for (Run& run : runs) {
      for (size_t left = channel_.GetCount(); left > 0; --left) GetInput(run);
    }
    if (!channel_.ok()) return;
    std::vector<std::thread> threads;
    for (size_t i = 1; i < runs.size(); ++i) threads.emplace_back([&, i] { Compute(runs[i]); });
    if (!runs.empty()) Compute(runs[0]);
    for (std::thread& thread : threads) thread.join();
    PutStatus("");
    for (Run& run : runs) PutResults(run);
  }

  void GetInput(Run& run) {
    const std::string& name = run.input_names.emplace_back(channel_.GetText());
    const std::string context = "input '" + name + "': ";
    const bool is_sequence = channel_.GetInt() != 0;
    std::vector<OrtOwned<OrtValue>> items;
    for (size_t left = channel_.GetCount(); left > 0 && channel_.ok(); --left)
      Attempt(run.failure, context, [&] { items.push_back(codec_->Get(channel_)); });
    if (!run.failure.empty() || items.empty()) return;
    Attempt(run.failure, context, [&] {
      run.inputs.push_back(is_sequence ? codec_->MakeSequence(items) : std::move(items[0]));
    });
  }

  void Compute(Run& run) const {
    if (!run.failure.empty()) return;
    std::vector<const OrtValue*> inputs;
    for (const OrtOwned<OrtValue>& input : run.inputs) inputs.push_back(input.get());
    std::vector<OrtValue*> results(output_names_.size());
    const Clock::time_point start = Clock::now();
    Attempt(run.failure, "", [&] {
      ort_.Check(ort_.api->Run(session_.get(), nullptr, CStrings(run.input_names).data(),
                               inputs.data(), inputs.size(), CStrings(output_names_).data(),
                               results.size(), results.data()));
    });
    run.time = Clock::now() - start;
    run.inputs.clear();
    for (size_t i = 0; i < results.size(); ++i) {
      Run::Output& output = run.outputs.emplace_back();
      Attempt(run.failure, "output '" + output_names_[i] + "': ", [&] {
        output.is_tensor = codec_->Flatten({results[i], ort_.api->ReleaseValue}, output.tensors);
      });
    }
  }

  // Frees each tensor once it is sent, so that the two processes don't both hold them all.
  void PutResults(Run& run) {
    PutStatus(run.failure);
    if (!run.failure.empty()) return;
    channel_.PutInt(run.time.count());
    for (Run::Output& output : run.outputs) {
      channel_.PutInt(output.is_tensor);
      channel_.PutInt(std::ssize(output.tensors));
      for (OrtOwned<OrtValue>& tensor : output.tensors) {
        codec_->Put(tensor.get(), channel_);
        tensor.reset();
      }
    }
  }

  Channel channel_;
  OrtLibrary ort_;
  std::optional<ValueCodec> codec_;
  OrtOwned<OrtSession> session_{nullptr, nullptr};
  std::vector<std::string> output_names_;
};

}  // namespace

void AnswerRequests(int socket) {
  Server server(socket);
  while (server.AnswerOne()) {
  }
}

}  // namespace onnxmill::internal
