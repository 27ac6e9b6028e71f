// The whole public library; docs/library.md is its manual. What these headers declare, outside
// namespace onnxmill::internal, keeps working in later releases. No other header is public.

#pragma once

#include "onnxmill/graph.h"
#include "onnxmill/jobs.h"
#include "onnxmill/model.h"
#include "onnxmill/options.h"
#include "onnxmill/pass.h"
#include "onnxmill/report.h"
#include "onnxmill/tensor.h"
