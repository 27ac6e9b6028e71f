// What onnxmill and its worker say to each other. The worker is a small program that holds ONNX
// Runtime and at most one open session. Both sides always come from one build, so there are no
// versions.
//
// A request is its number and its fields. Its reply is a status and then, if that tells of no
// failure, its results. The fields are integers, texts and lists, as channel.h writes them, and:
//
//   status    the lines that ONNX Runtime logged; a message, which is empty for success
//   tensor    element type; dimensions; then the strings, or the packed bytes
//   settings  threads; whether to run the model as written; the byte with which to fill new
//             memory, or -1; names and values of config entries, in turn; paths of custom
//             operators; the start of the path of a profile, which is written as the session
//             closes, or nothing

#pragma once

#include <cstdint>

namespace onnxmill::internal {

enum class WorkerRequest : int64_t {
  kNone,  // What a broken channel gives.
  // The library's path; the width in bits of each element type that may cross -> its version.
  kLoad,
  // Settings -> nothing.
  kTrySettings,
  // Settings; whether a path follows, or a serialized model; that; the outputs' names -> nothing.
  kOpen,
  // The number of runs, which go on at once, each on a thread. For each, the number of inputs. For
  // each of those: its name; whether it is a sequence; the number of its tensors; those.
  // -> For each run a status and, unless it failed, its nanoseconds. Then for each output: whether
  // it is a tensor; the number of tensors that it holds; those.
  kRun,
  // Nothing -> nothing. Closes the session.
  kClose,
  // No reply. The worker ends unless another request comes within a few seconds.
  kStandBy,
  // Nothing -> nothing. Shows that it has not ended.
  kPing,
};

// The worker's exit status when it could not get memory.
inline constexpr int kWorkerOutOfMemory = 4;

}  // namespace onnxmill::internal
