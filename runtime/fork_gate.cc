#include "runtime/fork_gate.h"

#include <pthread.h>

namespace onnxmill::internal {

std::shared_mutex& ForkGate() {
  static std::shared_mutex* gate = [] {
    pthread_atfork(nullptr, nullptr, [] { gate = new std::shared_mutex; });
    return new std::shared_mutex;
  }();
  return *gate;
}

}  // namespace onnxmill::internal
