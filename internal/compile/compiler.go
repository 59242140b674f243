package compile

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/tuna-autotuner/tuna/internal/child"
	"github.com/tuna-autotuner/tuna/internal/cuda"
	"github.com/tuna-autotuner/tuna/internal/plan"
)

const role = "compiler"

type request struct {
	Library            string
	Source             *plan.Source
	Options, Instances []string
}

type response struct {
	Program cuda.Program
	Error   string
}

// inlineMacros moves -D options to the top of the source. As options they would also rewrite
// NVRTC's own header, where a macro named T or N breaks the templates.
func (r *request) inlineMacros() {
	var head strings.Builder
	r.Options = slices.DeleteFunc(r.Options, func(option string) bool {
		macro, isMacro := strings.CutPrefix(option, "-D")
		if name, value, valued := strings.Cut(macro, "="); isMacro && valued {
			fmt.Fprintf(&head, "#define %s %s\n", name, strings.ReplaceAll(value, "\n", " "))
			return true
		}
		return false
	})
	r.Source.Files[r.Source.Name] = head.String() + "#line 1\n" + r.Source.Files[r.Source.Name]
}

// Serve turns this process into a compiler if a pool started it. Call it first in main or TestMain.
func Serve() {
	var nvrtc *cuda.NVRTC
	child.Serve(role, func(r request) (reply response) {
		var err error
		if nvrtc == nil {
			// Compilers fill every core, and must not delay the worker between two launches. On Linux
			// a priority belongs to a thread.
			runtime.LockOSThread()
			_ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, 10)
			nvrtc, err = cuda.OpenNVRTC(r.Library)
		}
		if err == nil {
			r.inlineMacros()
			for _, folder := range nvrtc.Includes {
				r.Options = append(r.Options, "-I"+folder)
			}
			reply.Program, err = nvrtc.Compile(r.Source.Name, r.Source.Files, r.Options, r.Instances)
		}
		if err != nil {
			reply.Error = err.Error()
		}
		return reply
	})
}
