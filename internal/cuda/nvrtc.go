package cuda

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"
)

// Version is a CUDA version, as 1000 * major + 10 * minor.
type Version int

func (v Version) String() string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }

// NVRTC is NVIDIA's run-time compiler. It needs no GPU and no driver.
type NVRTC struct {
	Path     string
	Version  Version
	Includes []string // the toolkit's headers, if there are any

	lib   *library
	archs []int32
}

// OpenNVRTC loads one copy of NVRTC.
func OpenNVRTC(path string) (*NVRTC, error) {
	lib, err := open(path)
	if err != nil {
		return nil, err
	}
	var major, minor, count int32
	if err := lib.call("nvrtcVersion", uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor))); err != nil {
		return nil, err
	}
	lib.describe = func(code int) string { return textAt(lib.invoke("nvrtcGetErrorString", []uintptr{uintptr(code)})) }
	n := &NVRTC{Path: path, Version: Version(1000*major + 10*minor), Includes: toolkitIncludes(path), lib: lib}
	// NVRTC opens its builtins by bare name, which finds them only if they are already loaded or on
	// the loader's path. If they are neither, compiling says so.
	_, _ = open(filepath.Join(filepath.Dir(path), "libnvrtc-builtins.so."+n.Version.String()))
	if err := lib.call("nvrtcGetNumSupportedArchs", uintptr(unsafe.Pointer(&count))); err != nil {
		return nil, err
	}
	n.archs = make([]int32, count)
	return n, lib.call("nvrtcGetSupportedArchs", uintptr(unsafe.Pointer(&n.archs[0])))
}

// Suits returns nil, or why this NVRTC's cubins would not run on an architecture under a driver.
// Zero stands for any.
func (n *NVRTC) Suits(arch int, driver Version) error {
	switch {
	case n.Version < 12000:
		return fmt.Errorf("NVRTC %s is too old: tuna needs 12.0 or later", n.Version)
	case arch != 0 && !slices.Contains(n.archs, int32(arch)):
		return fmt.Errorf("NVRTC %s cannot compile for sm_%d", n.Version, arch)
	case driver != 0 && n.Version/1000 > driver/1000:
		return fmt.Errorf("NVRTC %s is too new for this driver, which runs CUDA %s (12 needs driver 525, and 13 needs 580)", n.Version, driver)
	}
	return nil
}

// FindNVRTC returns the first NVRTC that suits every one of archs under a driver.
func FindNVRTC(driver Version, archs ...int) (*NVRTC, error) {
	var reasons []string
	for _, path := range candidates("libnvrtc", "TUNA_NVRTC") {
		n, err := OpenNVRTC(path)
		if err != nil && !strings.Contains(path, "/") {
			continue
		}
		for _, arch := range append([]int{0}, archs...) {
			if err == nil {
				err = n.Suits(arch, driver)
			}
		}
		if err == nil {
			return n, nil
		}
		reasons = append(reasons, fmt.Sprintf("\n  %s: %v", path, err))
	}
	return nil, fmt.Errorf("found no suitable NVRTC, the CUDA compiler library%s\n"+
		"Version 12.9 suits every card. Get it with `make nvrtc` in tuna's checkout, `conda install -c conda-forge cuda-nvrtc=12.9`\n"+
		"or `pip install 'nvidia-cuda-nvrtc-cu12==12.9.*'`, or set TUNA_NVRTC to a libnvrtc.so or its folder", strings.Join(reasons, ""))
}

// Program is a compilation's result. Cubin is nil if the source was rejected; Log says why.
type Program struct {
	Cubin   []byte
	Log     string
	Lowered map[string]string // the symbol of each instance asked for
}

// Compile compiles files[name], with the other files as headers.
func (n *NVRTC) Compile(name string, files map[string]string, options, instances []string) (Program, error) {
	var held arena
	defer held.free()
	headers := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(h string) bool { return h == name })
	var texts []string
	for _, h := range headers {
		texts = append(texts, files[h])
	}
	var program uintptr
	err := n.lib.call("nvrtcCreateProgram", uintptr(unsafe.Pointer(&program)), uintptr(unsafe.Pointer(terminated(files[name]))),
		uintptr(unsafe.Pointer(terminated(name))), uintptr(len(headers)), uintptr(unsafe.Pointer(held.texts(texts))), uintptr(unsafe.Pointer(held.texts(headers))))
	if err != nil {
		return Program{}, err
	}
	defer func() { _ = n.lib.call("nvrtcDestroyProgram", uintptr(unsafe.Pointer(&program))) }()
	for _, instance := range instances {
		if err := n.lib.call("nvrtcAddNameExpression", program, uintptr(unsafe.Pointer(terminated(instance)))); err != nil {
			return Program{}, err
		}
	}

	failure := n.lib.call("nvrtcCompileProgram", program, uintptr(len(options)), uintptr(unsafe.Pointer(held.texts(options))))
	log, err := n.fetch("nvrtcGetProgramLog", program)
	out := Program{Log: untilNull(log), Lowered: map[string]string{}}
	const invalidOption, rejected = 5, 6
	if status := new(Error); errors.As(failure, &status) && (status.Code == rejected || status.Code == invalidOption) {
		return out, err
	} else if failure != nil {
		return out, fmt.Errorf("%w: %s", failure, out.Log)
	}
	for _, instance := range instances {
		var symbol uintptr
		if err := n.lib.call("nvrtcGetLoweredName", program, uintptr(unsafe.Pointer(terminated(instance))), uintptr(unsafe.Pointer(&symbol))); err != nil {
			return out, err
		}
		out.Lowered[instance] = textAt(symbol)
	}
	out.Cubin, err = n.fetch("nvrtcGetCUBIN", program)
	return out, err
}

func (n *NVRTC) fetch(getter string, program uintptr) ([]byte, error) {
	var size uint64
	if err := n.lib.call(getter+"Size", program, uintptr(unsafe.Pointer(&size))); err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	return data, n.lib.call(getter, program, uintptr(unsafe.Pointer(&data[0])))
}
