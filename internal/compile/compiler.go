package compile

import (
	"runtime"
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
