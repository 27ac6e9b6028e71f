#pragma once

namespace onnxmill::internal {

// Answers the requests of protocol.h, until the socket closes.
void AnswerRequests(int socket);

}  // namespace onnxmill::internal
