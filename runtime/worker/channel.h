#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxmill::internal {

// Buffered reads and writes on a stream socket, which it does not own. The first failure breaks
// the channel for good: writes are then dropped and reads give zeros, so a message needs one check
// of ok(), at its end.
class Channel {
 public:
  // `keep_waiting` is asked some fifty times a second while the other side is busy. False breaks
  // the channel.
  explicit Channel(int socket, std::function<bool()> keep_waiting = {});

  bool ok() const { return ok_; }
  void Break() { ok_ = false; }

  void PutBytes(const void* bytes, size_t count);
  void PutInt(int64_t value) { PutBytes(&value, sizeof value); }
  void PutText(std::string_view text);
  void PutInts(const std::vector<int64_t>& values);
  void PutTexts(const std::vector<std::string>& texts);
  void Flush();

  void GetBytes(void* out, size_t count);
  int64_t GetInt();
  // An integer that counts what follows. One that no sound message has breaks the channel.
  size_t GetCount();
  std::string GetText();
  std::vector<int64_t> GetInts();
  std::vector<std::string> GetTexts();

 private:
  void Send(const char* bytes, size_t count);
  size_t Receive(char* out, size_t most);
  void AfterFailure(int16_t awaited_event);

  int socket_;
  std::function<bool()> keep_waiting_;
  bool ok_ = true;
  std::string unsent_;
  std::string received_;
  size_t taken_ = 0;  // Of `received_`.
};

}  // namespace onnxmill::internal
