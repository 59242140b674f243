package runner

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

// These tests run the real runner, compilers and worker on the fake driver.
func TestMain(m *testing.M) {
	fakedriver.UseClock()
	Serve()
	card := fakedriver.H100
	card.ClockPercent = 90
	os.Exit(fakedriver.Main(m, card))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fixture is a runner with a worker of its own, and a problem of the scripted kernel.
type fixture struct {
	*Runner
	t       *testing.T
	backend Backend
	in      *manifest.Instance
	log     string
}

func newFixture(t *testing.T, problem string) *fixture {
	t.Helper()
	device := must(cuda.Devices())[0]
	backend, err := OpenBackend(device.Driver, device.Arch)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(backend.Close)
	t.Setenv(fakedriver.ClockVariable, fakedriver.NewClock(t))
	f := &fixture{Runner: New(evaluate.NewCard(device), backend.Pool), t: t, backend: backend}
	t.Cleanup(f.Close)
	f.log = filepath.Join(t.TempDir(), "log")
	t.Setenv(fakedriver.LogVariable, f.log)
	f.use(fakedriver.Current().Manifest(), problem)
	return f
}

// use moves on to another problem.
func (f *fixture) use(manifest, problem string) {
	kernel := must(kernels.Load(manifest))
	canonical := must(kernel.Rules.Problem(must(rules.ParseValues(problem))))
	f.in = must(kernel.Bind(canonical, evaluate.Spec(f.card.Device)))
}

// configs reads words such as "good" and "good/200": a habit, and perhaps its time.
func (f *fixture) configs(words string) (configs []rules.Values) {
	for word := range strings.FieldsSeq(words) {
		partial := must(rules.ParseValues("HABIT=" + strings.Replace(word, "/", " US=", 1)))
		configs = append(configs, must(f.in.Kernel.Rules.Complete(f.in.Problem, f.in.GPU, partial)))
	}
	return configs
}

func (f *fixture) screen(words string) []plan.Reading {
	f.t.Helper()
	readings, err := f.Screen(f.t.Context(), f.in, f.configs(words), 0)
	if err != nil {
		f.t.Fatal(err)
	}
	return readings
}

func (f *fixture) time(words string, o evaluate.TimeOptions) evaluate.Timing {
	f.t.Helper()
	timing, err := f.Time(f.t.Context(), f.in, f.configs(words), o)
	if err != nil {
		f.t.Fatal(err)
	}
	return timing
}

// count returns how many contexts or launches the driver has seen.
func (f *fixture) count(event string) int {
	log, _ := os.ReadFile(f.log)
	return strings.Count(string(log), event+"\n")
}

func wantFailure(t *testing.T, r plan.Reading, failure plan.Failure, words string) {
	t.Helper()
	if r.Failure != failure || !strings.Contains(r.Detail, words) || len(r.Samples) > 0 {
		t.Errorf("got %+v, not %q with %q", r, failure, words)
	}
}

func wantSamples(t *testing.T, samples []float64, count int, us float64) {
	t.Helper()
	right := len(samples) == count
	for _, sample := range samples {
		right = right && math.Abs(sample-us) < 1e-4*us
	}
	if !right {
		t.Errorf("got the samples %v, not %d of %g µs", samples, count, us)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || isRejection(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %#v, not an error that is no config's fault and says %q", err, words)
	}
}
