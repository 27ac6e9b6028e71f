#pragma once

#include <string>
#include <vector>

// The program that is running: where it lies, and how it meets its user.
namespace onnxmill::internal {

// The shared library that holds this code, as in Python; or else the executable.
std::string ProgramPath();
// The folders in which that binary would look for a library, in order.
std::vector<std::string> LibrarySearchPath();

bool ErrorsGoToTerminal();

// From now on, Ctrl-C and the like only set CaughtSignal. A second one ends the process at once.
void CatchSignals();
// 0 if there was none. Safe on any thread.
int CaughtSignal();

// Undoes a library's ban on huge pages, which the processes that we start would inherit.
void AllowHugePages();

}  // namespace onnxmill::internal
