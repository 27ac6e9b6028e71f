#include "onnx/onnx_pb.h"
#include "tools/precompiled/common.h"
