// The short names that glibc's sys/types.h gives every file that nvcc compiles.
#pragma once

using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;
