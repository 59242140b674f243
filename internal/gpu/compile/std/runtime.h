// What a device has of stdio.h, stdlib.h, string.h and assert.h. NVRTC itself declares all of it.
#pragma once
#include <tuna/std/stddef.h>

namespace std {
using ::abs;
using ::free;
using ::labs;
using ::llabs;
using ::malloc;
using ::memcpy;
using ::memset;
using ::printf;
}  // namespace std
