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
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"
)

// mostArguments is how many cublasGemmEx takes, which is the most of any function that tuna calls.
const mostArguments = 19

// library is an open shared library.
type library struct {
	path     string
	handle   unsafe.Pointer
	symbols  sync.Map              // unsafe.Pointer by name; nil for one that the library lacks
	describe func(code int) string // words a status
}

func open(path string) (*library, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var reason *C.char
	handle := C.open_library(name, &reason)
	if handle == nil {
		return nil, errors.New(C.GoString(reason))
	}
	describe := func(code int) string { return fmt.Sprint("status ", code) }
	return &library{path: path, handle: handle, describe: describe}, nil
}

func (l *library) symbol(name string) unsafe.Pointer {
	if function, ok := l.symbols.Load(name); ok {
		return function.(unsafe.Pointer)
	}
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	function := C.dlsym(l.handle, text)
	l.symbols.Store(name, function)
	return function
}

func (l *library) has(name string) bool { return l.symbol(name) != nil }

// Error is a status other than success from one of NVIDIA's libraries.
type Error struct {
	Call, Text string
	Code       int
}

func (e *Error) Error() string { return e.Call + ": " + e.Text }

// hasCode reports whether err is one of a library's statuses.
func hasCode(err error, codes ...int) bool {
	status, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(codes, status.Code)
}

// call runs a function that returns a status. Its arguments are as for invoke.
func (l *library) call(name string, args ...any) error {
	if !l.has(name) {
		return fmt.Errorf("%s is too old: it lacks %s", l.path, name)
	}
	if code := int(int32(l.invoke(name, args...))); code != 0 {
		return &Error{Call: name, Text: l.describe(code), Code: code}
	}
	return nil
}

// invoke runs a function and returns its result. An argument is an integer, nil, a pointer, a slice
// (for its first element's address) or a string (for a C string).
func (l *library) invoke(name string, args ...any) uintptr {
	var words [mostArguments]C.W
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = terminated(text)
		}
		words[i] = C.W(word(args[i]))
	}
	result := C.invoke(l.symbol(name), &words[0])
	runtime.KeepAlive(args)
	return uintptr(result)
}

// word returns an argument as C takes it. Value.Pointer puts its target on the heap, where Go
// never moves it.
func word(arg any) uintptr {
	switch v := reflect.ValueOf(arg); {
	case arg == nil:
		return 0
	case v.CanInt():
		return uintptr(v.Int())
	case v.CanUint():
		return uintptr(v.Uint())
	default:
		return v.Pointer()
	}
}

func textAt(address uintptr) string { return C.GoString(C.text_at(C.W(address))) }

func terminated(text string) []byte { return append([]byte(text), 0) }

func untilNull(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}

// arena owns copies in C memory, for arrays of pointers that C will follow.
type arena []unsafe.Pointer

// clone returns a copy of data, aligned for a tensor map. It lasts until free.
func (a *arena) clone(data []byte) []byte {
	const alignment = 128
	memory := C.aligned_alloc(alignment, C.size_t((len(data)/alignment+1)*alignment))
	*a = append(*a, memory)
	copied := unsafe.Slice((*byte)(memory), len(data))
	copy(copied, data)
	return copied
}

// addresses returns a C array of pointers to copies of the items, with a null pointer after the last.
func (a *arena) addresses(items [][]byte) []uintptr {
	list := make([]uintptr, len(items)+1)
	for i, item := range items {
		list[i] = word(a.clone(item))
	}
	return list
}

// strings returns a C array of C strings.
func (a *arena) strings(texts []string) []uintptr {
	items := make([][]byte, len(texts))
	for i, text := range texts {
		items[i] = terminated(text)
	}
	return a.addresses(items)
}

func (a *arena) free() {
	for _, memory := range *a {
		C.free(memory)
	}
}
