#pragma once

#include <gtest/gtest.h>

#include "tests/gpusim/conformance/support.h"
