package manifest_test

import (
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

func TestTheReferenceFollowsAParameter(t *testing.T) {
	steps := []string{
		"parameters:", "parameters:\n  STEPS: {values: [1, 2, 3], changes_answer: true}",
		"THREADS <= 1024", "STEPS < 3 or THREADS == 128",
	}
	withKernel := append([]string{"$", "reference: [{entry: exact, grid: 1, block: 1, args: [x, y]}]"}, steps...)
	for entry, edits := range map[string][]string{"copy": steps, "exact": withKernel} {
		in := instance(t, files{"kernel.yaml": edited(t, edits...)})
		for steps, want := range map[int64]string{
			1: "", // the setup's serves
			2: entry + " -DSTEPS=2 -DTHREADS=64",
			3: entry + " -DSTEPS=3 -DTHREADS=128", // the default of THREADS is illegal here
		} {
			call, err := in.Plan(rules.Values{"STEPS": steps, "THREADS": int64(128)})
			check(t, err)
			got := ""
			if call.Reference != nil {
				launch := call.Reference.Launches[0]
				got = launch.Entry + " " + strings.Join(launch.Unit.Options, " ")
			}
			if got != want {
				t.Errorf("with %d steps the reference is %q, not %q", steps, got, want)
			}
		}
	}
}

// Configs that were stored as wrong must be tried again.
func TestChangesAnswerChangesTheHash(t *testing.T) {
	if instance(t, t1With()).Kernel.Hash == instance(t, t1With(`"Name": "PAD",`, `"Name": "PAD", "ChangesAnswer": true,`)).Kernel.Hash {
		t.Error("the hash is the same")
	}
}

func TestAPythonKernelCannotFollowAParameter(t *testing.T) {
	changed := files{"kernel.yaml": "python: k.py\nparameters: {STEPS: {values: [1, 2], changes_answer: true}}", "k.py": ""}
	wantMistake(t, firstError(folder(t, changed)), "changes_answer, on STEPS, is for CUDA kernels")
}
