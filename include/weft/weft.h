// All of Weft's native C++ API.

#pragma once

#include "weft/collective.h"
#include "weft/counters.h"
#include "weft/error.h"
#include "weft/event.h"
#include "weft/image_team.h"
#include "weft/kernels.h"
#include "weft/layout.h"
#include "weft/library.h"
#include "weft/rank.h"
#include "weft/runtime.h"
#include "weft/stream.h"
#include "weft/team.h"
#include "weft/window.h"
