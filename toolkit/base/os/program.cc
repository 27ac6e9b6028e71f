#include "toolkit/base/os/program.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

namespace onnxmill::internal {
namespace {

// Its address also tells the loader which binary we mean.
std::atomic<int> caught_signal = 0;

}  // namespace

std::string ProgramPath() {
  Dl_info found = {};
  const bool is_shared =
      dladdr(&caught_signal, &found) != 0 && std::string_view(found.dli_fname).ends_with(".so");
  return is_shared ? found.dli_fname : "/proc/self/exe";
}

std::vector<std::string> LibrarySearchPath() {
  Dl_info unused;
  void* binary = nullptr;
  Dl_serinfo size;
  if (dladdr1(&caught_signal, &unused, &binary, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(binary, RTLD_DI_SERINFOSIZE, &size) != 0)
    return {};
  // The list and its strings follow the first element.
  std::vector<Dl_serinfo> storage(size.dls_size / sizeof size + 1, size);
  if (dlinfo(binary, RTLD_DI_SERINFO, storage.data()) != 0) return {};
  const Dl_serpath* entries = storage[0].dls_serpath;
  std::vector<std::string> folders;
  for (unsigned i = 0; i < size.dls_cnt; ++i) folders.emplace_back(entries[i].dls_name);
  return folders;
}

bool ErrorsGoToTerminal() { return isatty(STDERR_FILENO) != 0; }

void CatchSignals() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before = {};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN || signal != SIGHUP) sigaction(signal, &action, nullptr);
  }
  // A file size limit then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
}

int CaughtSignal() { return caught_signal; }

void AllowHugePages() { prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0); }

}  // namespace onnxmill::internal
