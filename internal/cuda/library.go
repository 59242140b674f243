// Package cuda is tuna's only cgo. It opens the driver, NVRTC, cuBLAS and NVML with dlopen, so the
// binary builds with a C compiler alone and starts on a machine that has none of them.
package cuda

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

// Every function that tuna calls takes only integers and pointers, which the 64-bit Linux ABIs
// pass alike and let a callee ignore. One trampoline therefore serves them all.
typedef uintptr_t W;
typedef W (*any_function)(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W);
static W invoke(void* f, W* a) {
  return ((any_function)f)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13],
                           a[14], a[15], a[16], a[17], a[18]);
}

static const char* text_at(W address) { return (const char*)address; }

// dlerror belongs to the thread, which a goroutine may leave between two calls.
static void* open_library(const char* path, const char** error) {
  void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) *error = dlerror();
  return handle;
}
*/
import "C"

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"unsafe"
)

type library struct {
	path     string
	handle   unsafe.Pointer
	symbols  sync.Map
	describe func(code int) string
}

func open(path string) (*library, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var reason *C.char
	handle := C.open_library(name, &reason)
	if handle == nil {
		return nil, errors.New(C.GoString(reason))
	}
	return &library{path: path, handle: handle, describe: func(code int) string { return fmt.Sprint("status ", code) }}, nil
}

func (l *library) symbol(name string) unsafe.Pointer {
	if f, ok := l.symbols.Load(name); ok {
		return f.(unsafe.Pointer)
	}
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	f := C.dlsym(l.handle, text)
	l.symbols.Store(name, f)
	return f
}

// Error is a status other than success from one of NVIDIA's libraries.
type Error struct {
	Call, Text string
	Code       int
}

func (e *Error) Error() string { return e.Call + ": " + e.Text }

func (l *library) invoke(name string, args []uintptr) uintptr {
	var words [19]C.W
	for i, a := range args {
		words[i] = C.W(a)
	}
	return uintptr(C.invoke(l.symbol(name), &words[0]))
}

// call runs a function that returns a status. A Go pointer must be converted to uintptr in the
// argument list itself: the directive then keeps its target alive and in place.
//
//go:uintptrescapes
func (l *library) call(name string, args ...uintptr) error {
	if l.symbol(name) == nil {
		return fmt.Errorf("%s is too old: it lacks %s", l.path, name)
	}
	if code := int(int32(l.invoke(name, args))); code != 0 {
		return &Error{name, l.describe(code), code}
	}
	return nil
}

func textAt(address uintptr) string { return C.GoString(C.text_at(C.W(address))) }

func terminated(text string) *byte { return &append([]byte(text), 0)[0] }

func untilNull(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}

// arena holds copies in C memory, for arrays of pointers that C will follow.
type arena []unsafe.Pointer

// put returns the address of a copy of data, aligned for a tensor map.
func (a *arena) put(data []byte) uintptr {
	const alignment = 128
	p := C.aligned_alloc(alignment, C.size_t((len(data)/alignment+1)*alignment))
	copy(unsafe.Slice((*byte)(p), len(data)), data)
	*a = append(*a, p)
	return uintptr(p)
}

func (a *arena) texts(list []string) *uintptr {
	addresses := make([]uintptr, len(list)+1)
	for i, text := range list {
		addresses[i] = a.put(append([]byte(text), 0))
	}
	return &addresses[0]
}

func (a *arena) last(size int) []byte { return C.GoBytes((*a)[len(*a)-1], C.int(size)) }

func (a *arena) free() {
	for _, p := range *a {
		C.free(p)
	}
}
