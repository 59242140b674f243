package compile

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"

	"github.com/tuna-autotuner/tuna/internal/gpu/child"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

const role = "compiler"

// request is one compilation, as a compiler process gets it.
type request struct {
	Library   string     // NVRTC's path
	NVCC      *cuda.NVCC // if set, it compiles in NVRTC's place, and no compiler process is needed
	Source    *plan.Source
	Options   []string
	Instances []string
}

// response has an Error only if the compiler itself failed. A rejected source is a Program without a cubin.
type response struct {
	Program cuda.Program
	Error   string
}

// Serve turns this process into a compiler if a pool started it. Call it first in main or TestMain.
func Serve() { child.Serve(role, new(compiler).answer) }

// compiler is the state of a compiler process.
type compiler struct {
	nvrtc *cuda.NVRTC // opened for the first request
}

func (c *compiler) answer(r request) response {
	program, err := c.compile(r)
	if err != nil {
		return response{Error: err.Error()}
	}
	return response{Program: program}
}

func (c *compiler) compile(r request) (cuda.Program, error) {
	if c.nvrtc == nil {
		lowerPriority()
		nvrtc, err := cuda.OpenNVRTC(r.Library)
		if err != nil {
			return cuda.Program{}, err
		}
		c.nvrtc = nvrtc
	}
	program, err := c.compileAfter("", r)
	// Some names come to light only once others are defined. Each round adds a header, so it ends.
	for includes := ""; err == nil && program.Cubin == nil; {
		more := missingIncludes(program.Log)
		if strings.Contains(includes, more) {
			break
		}
		includes += more
		program, err = c.compileAfter(includes, r)
	}
	return program, err
}

// compileAfter compiles a request with some lines before its source.
func (c *compiler) compileAfter(lines string, r request) (cuda.Program, error) {
	defines, options := splitDefines(r.Options)
	files := withStdHeaders(r.Source.Files, c.nvrtc.Includes != nil)
	main := r.Source.Name
	files[main] = lines + defines + "#line 1\n" + files[main]
	for _, folder := range c.nvrtc.Includes {
		options = append(options, "-I"+folder)
	}
	return c.nvrtc.Compile(main, files, options, r.Instances)
}

// lowerPriority keeps the compilers, which fill every core, from delaying the worker between two
// launches. On Linux a priority belongs to a thread.
func lowerPriority() {
	const niceness = 10
	runtime.LockOSThread()
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, niceness)
}

// splitDefines turns -D options into lines for the top of the source. As options they would also
// rewrite the compiler's own headers, where a macro named T or N breaks the templates.
func splitDefines(options []string) (lines string, others []string) {
	var defines strings.Builder
	for _, option := range options {
		if name, value, ok := cutDefine(option); ok {
			fmt.Fprintf(&defines, "#define %s %s\n", name, strings.ReplaceAll(value, "\n", " "))
		} else {
			others = append(others, option)
		}
	}
	return defines.String(), others
}

func cutDefine(option string) (name, value string, ok bool) {
	macro, isMacro := strings.CutPrefix(option, "-D")
	name, value, hasValue := strings.Cut(macro, "=")
	return name, value, isMacro && hasValue
}
