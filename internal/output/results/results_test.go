package results

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/commands/bench"
	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/tuner"
)

// written returns what write writes, with each run of blanks as one space.
func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func asJSON(v any) func(io.Writer) error {
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(v) }
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestBench_Formats(t *testing.T) {
	subject := Subject{Name: "=qkv", Kernel: "gemm", Count: 80, Problem: rules.Values{"m": int64(16)}}
	result := bench.Result{TimeUS: 20, Samples: 250, Noise: 0.004, CublasUS: 70, ReadFloorUS: 16, RelError: 2e-4}
	rows := []BenchRow{{Subject: subject, Source: "winner", Result: result}, {Subject: subject, Error: "no winner"}}
	out := Bench{
		List:   List[BenchRow]{GPU: "card", Results: rows},
		Totals: []bench.Total{{Problem: subject.Problem, Source: "winner", Shapes: 1, TimeUS: 1600, CublasUS: 5600, Speedup: 3.5}},
	}
	wantAll(t, written(t, out.Text),
		"=qkv m=16 winner 250 - 20.00 0.40% - - - - 16.00 70.00 3.50x 2.0e-04", "- no winner", "m=16 winner 1 1600.0 - 5600.0 3.50x")
	wantAll(t, written(t, out.Markdown), "| 16.00 | 70.00 | 3.50x |", "| 1600.0 | - | 5600.0 | 3.50x |")
	wantAll(t, written(t, out.CSV), "card,'=qkv,gemm,80,m=16,winner,,250,,20,0.004,,,,,16,70,0.0002,,", ",no winner")
	wantAll(t, written(t, asJSON(out)),
		`"gpu":"card"`, `"time_us":20,`, `"cublas_us":70,`, `"read_floor_us":16,`, `"rel_error":0.0002,`, `"speedup":3.5`)
	wantAll(t, fmt.Sprint(out.AllTimed()), "1 of 2 rows have no time")
}

func TestVerify_Formats(t *testing.T) {
	p := &selection.Problem{Job: shapes.Job{Name: "qkv", Kernel: &manifest.Kernel{}, Problem: rules.Values{"m": int64(1)}}}
	failure := bench.Failure{Config: rules.Values{"split": int64(2)}, Failure: plan.FailWrong}
	out := NewVerify(&bench.Session{As: "Tesla T4", Problems: []*selection.Problem{p, p, p}}, []bench.Verdict{
		{Checked: 2},
		{Checked: 2, Failed: 1, RelError: 0.5, Failures: []bench.Failure{failure}},
		{Skipped: "bf16 needs sm_80"},
	})
	wantAll(t, written(t, out.Text), "qkv m=1 2 0 0 ok", "2 1 5.0e-01 1 of 2 failed", "0 0 - skipped: bf16 needs sm_80")
	const query = "[as,results.#.checked,results.#.failed,results.#.rel_error,results.1.failures.0.config.split,results.2.skipped]"
	wantAll(t, gjson.Get(written(t, asJSON(out)), query).Raw, `["Tesla T4",[2,2,0],[0,1,0],[0,0.5,0],2,"bf16 needs sm_80"]`)
}

// gemmTask is a layer that runs ten times on an H100.
func gemmTask(t *testing.T, name string, m int64) *tuner.Task {
	t.Helper()
	gemm, err := kernels.Load("gemm")
	if err != nil {
		t.Fatal(err)
	}
	h100, _ := gpus.Find("h100")
	task := tuner.NewTask(gemm, rules.Values{"m": m, "n": int64(64), "k": int64(64)}, nil, h100, "12.9")
	task.About.Name = name
	task.About.Count = 10
	return task
}

func TestTune_TotalsNeedEveryTime(t *testing.T) {
	winner := &paramstore.Winner{Config: rules.Values{"split": int64(2)}, TimeUS: 2, DefaultUS: 4, CublasUS: 6, Trials: 9}
	outcomes := []tuner.Result{
		{Task: gemmTask(t, "a", 1), Winner: winner},
		{Task: gemmTask(t, "b", 1), Winner: winner},
		{Task: gemmTask(t, "a", 16), Winner: winner},
		{Task: gemmTask(t, "b", 16)},
	}
	run := &tuning.Run{Kinds: []gpus.Spec{outcomes[0].Task.About.GPU}}
	wantAll(t, written(t, NewTune(run, outcomes).Text), "0 no winner", "total m=1 40.0 2.00x 3.00x total m=16 - - -")
}

func TestTune_RoundedActivationsHaveTheirOwnTotal(t *testing.T) {
	outcomes := []tuner.Result{
		{Task: gemmTask(t, "a", 256), Winner: &paramstore.Winner{TimeUS: 4}},
		{Task: gemmTask(t, "a", 256), Winner: &paramstore.Winner{TimeUS: 3}},
	}
	outcomes[1].Task.About.Values["act_quant"] = "fp8"
	run := &tuning.Run{Kinds: []gpus.Spec{outcomes[0].Task.About.GPU}}
	wantAll(t, written(t, NewTune(run, outcomes).Text), "total m=256 40.0", "total m=256 act_quant=fp8 30.0")
}

func TestTune_EachFormatOfASweepHasItsOwnTotal(t *testing.T) {
	outcomes := []tuner.Result{
		{Task: gemmTask(t, "a", 16), Winner: &paramstore.Winner{TimeUS: 4}},
		{Task: gemmTask(t, "a", 16), Winner: &paramstore.Winner{TimeUS: 3}},
	}
	outcomes[1].Task.About.Values["format"] = "nf4"
	run := &tuning.Run{Kinds: []gpus.Spec{outcomes[0].Task.About.GPU}}
	wantAll(t, written(t, NewTune(run, outcomes).Text), "40.0 - - total m=16 format=nf4 30.0")
}

func TestProgress_ANoteOfManyProblemsIsNotRepeatedForEach(t *testing.T) {
	var said []string
	run := &tuning.Run{}
	run.Note = func(format string, args ...any) { said = append(said, fmt.Sprintf(format, args...)) }
	progress := NewProgress(run, io.Discard)
	for m := range int64(50) {
		task := gemmTask(t, "a", m+1)
		task.About.Key.Problem = task.About.Values.String()
		progress.Observe(tuner.Result{Task: task, Notes: []string{"late", fmt.Sprint("own ", m)}})
	}
	text := strings.Join(said, "\n")
	if strings.Count(text, "late") != repeatsShown || strings.Count(text, "own ") != 50 {
		t.Errorf("it said:\n%s", text)
	}
	wantAll(t, text, "late (not said again")
}

func TestTune_MarksAWinnerWithoutFinals(t *testing.T) {
	outcomes := []tuner.Result{
		{Task: gemmTask(t, "a", 1), Winner: &paramstore.Winner{Config: rules.Values{"split": int64(1)}, TimeUS: 2, Trials: 9}},
		{Task: gemmTask(t, "b", 1), Winner: &paramstore.Winner{Config: rules.Values{"split": int64(2)}, TimeUS: 2}},
	}
	out := NewTune(&tuning.Run{Kinds: []gpus.Spec{outcomes[0].Task.About.GPU}}, outcomes)
	wantAll(t, written(t, out.Text), "split=1 b", "split=2 (provisional: no finals yet)")
	wantAll(t, gjson.Get(written(t, asJSON(out)), "results.#(provisional==true)#.name").Raw, `["b"]`)
}
