package cuda

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Program is a compilation's result. Cubin is nil if the source was rejected; Log says why.
type Program struct {
	Cubin   []byte
	Log     string
	Lowered map[string]string // the symbol of each instance asked for
}

// The values of nvrtcResult that are the source's or its options' fault, and not NVRTC's.
const (
	invalidOption = 5
	rejected      = 6
)

// Compile compiles files[name], with the other files as headers.
func (n *NVRTC) Compile(name string, files map[string]string, options, instances []string) (Program, error) {
	var memory arena
	defer memory.free()
	handle, err := n.createProgram(name, files)
	if err != nil {
		return Program{}, err
	}
	defer func() { _ = n.lib.call("nvrtcDestroyProgram", &handle) }()
	for _, instance := range instances {
		if err := n.lib.call("nvrtcAddNameExpression", handle, instance); err != nil {
			return Program{}, err
		}
	}

	failure := n.lib.call("nvrtcCompileProgram", handle, len(options), memory.strings(options))
	log, err := n.fetch("nvrtcGetProgramLog", handle)
	// A NUL ends ptxas's notes, and its errors come after that.
	program := Program{Log: strings.ReplaceAll(string(log), "\x00", "")}
	if hasCode(failure, rejected, invalidOption) {
		return program, err
	}
	if failure != nil {
		return program, fmt.Errorf("%w: %s", failure, program.Log)
	}
	program.Lowered, err = n.loweredNames(handle, instances)
	if err != nil {
		return program, err
	}
	program.Cubin, err = n.fetch("nvrtcGetCUBIN", handle)
	return program, err
}

func (n *NVRTC) createProgram(name string, files map[string]string) (handle uintptr, err error) {
	var headers, texts []string
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if file != name {
			headers = append(headers, file)
			texts = append(texts, files[file])
		}
	}
	var memory arena
	defer memory.free()
	err = n.lib.call("nvrtcCreateProgram", &handle, files[name], name, len(headers), memory.strings(texts), memory.strings(headers))
	return handle, err
}

func (n *NVRTC) loweredNames(handle uintptr, instances []string) (map[string]string, error) {
	symbols := map[string]string{}
	for _, instance := range instances {
		var symbol uintptr
		if err := n.lib.call("nvrtcGetLoweredName", handle, instance, &symbol); err != nil {
			return nil, err
		}
		symbols[instance] = textAt(symbol)
	}
	return symbols, nil
}

// fetch reads one of a program's results. NVRTC has a pair of functions for each: getter, and getter + "Size".
func (n *NVRTC) fetch(getter string, handle uintptr) ([]byte, error) {
	var size uint64
	if err := n.lib.call(getter+"Size", handle, &size); err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	return data, n.lib.call(getter, handle, data)
}
