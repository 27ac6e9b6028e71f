#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/precompiled/common.h"
