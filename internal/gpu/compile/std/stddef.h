// NVRTC itself declares size_t and ptrdiff_t.
#pragma once

#ifndef NULL
#define NULL 0
#endif

// libcu++ may have defined one that is no constant expression.
#undef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))

namespace std {
using ::ptrdiff_t;
using ::size_t;
using nullptr_t = decltype(nullptr);
}  // namespace std
