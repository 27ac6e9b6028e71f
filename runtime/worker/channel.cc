#include "runtime/worker/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

namespace onnxmill::internal {
namespace {

constexpr size_t kBufferBytes = 16 << 10;
constexpr int kPollMilliseconds = 20;

}  // namespace

Channel::Channel(int socket, std::function<bool()> keep_waiting)
    : socket_(socket), keep_waiting_(std::move(keep_waiting)) {}

void Channel::PutBytes(const void* bytes, size_t count) {
  if (count == 0) return;
  if (unsent_.size() + count > kBufferBytes) Flush();
  if (count > kBufferBytes) {
    Send(static_cast<const char*>(bytes), count);
  } else {
    unsent_.append(static_cast<const char*>(bytes), count);
  }
}

void Channel::PutText(std::string_view text) {
  PutInt(std::ssize(text));
  PutBytes(text.data(), text.size());
}

void Channel::PutInts(const std::vector<int64_t>& values) {
  PutInt(std::ssize(values));
  for (const int64_t value : values) PutInt(value);
}

void Channel::PutTexts(const std::vector<std::string>& texts) {
  PutInt(std::ssize(texts));
  for (const std::string& text : texts) PutText(text);
}

void Channel::Flush() {
  Send(unsent_.data(), unsent_.size());
  unsent_.clear();
}

void Channel::GetBytes(void* out, size_t count) {
  char* next = static_cast<char*>(out);
  while (count > 0 && ok_) {
    size_t got = std::min(count, received_.size() - taken_);
    if (got > 0) {
      std::memcpy(next, received_.data() + taken_, got);
      taken_ += got;
    } else if (count >= kBufferBytes) {
      got = Receive(next, count);
    } else {
      received_.resize(kBufferBytes);
      received_.resize(Receive(received_.data(), kBufferBytes));
      taken_ = 0;
    }
    next += got;
    count -= got;
  }
}

int64_t Channel::GetInt() {
  int64_t value = 0;
  GetBytes(&value, sizeof value);
  return ok_ ? value : 0;
}

size_t Channel::GetCount() {
  const int64_t count = GetInt();
  if (count < 0 || count > INT32_MAX) Break();
  return ok_ ? count : 0;
}

std::string Channel::GetText() {
  std::string text(GetCount(), '\0');
  GetBytes(text.data(), text.size());
  return text;
}

std::vector<int64_t> Channel::GetInts() {
  std::vector<int64_t> values;
  for (size_t left = GetCount(); left > 0 && ok_; --left) values.push_back(GetInt());
  return values;
}

std::vector<std::string> Channel::GetTexts() {
  std::vector<std::string> texts;
  for (size_t left = GetCount(); left > 0 && ok_; --left) texts.push_back(GetText());
  return texts;
}

void Channel::Send(const char* bytes, size_t count) {
  while (count > 0 && ok_) {
    const ssize_t sent = send(socket_, bytes, count, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) {
      AfterFailure(POLLOUT);
    } else {
      bytes += sent;
      count -= sent;
    }
  }
}

size_t Channel::Receive(char* out, size_t most) {
  while (ok_) {
    const ssize_t got = recv(socket_, out, most, MSG_DONTWAIT);
    if (got > 0) return got;
    if (got == 0) Break();
    if (got < 0) AfterFailure(POLLIN);
  }
  return 0;
}

// Returns when the call is worth another try, or with the channel broken.
void Channel::AfterFailure(int16_t awaited_event) {
  if (errno != EAGAIN && errno != EINTR) Break();
  pollfd watched = {socket_, awaited_event, 0};
  while (ok_ && poll(&watched, 1, keep_waiting_ ? kPollMilliseconds : -1) <= 0) {
    if (keep_waiting_ && !keep_waiting_()) Break();
  }
}

}  // namespace onnxmill::internal
