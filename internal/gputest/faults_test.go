package gputest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/commands/bench/selection"
	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/evaluate/cuda/runner"
	"github.com/tuna-autotuner/tuna/internal/gpu/compile"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// How each habit of testdata/faulty must be named, and a word that its detail must have.
var expectedFailures = map[string]struct {
	failure plan.Failure
	word    string
}{
	"good":    {},
	"broken":  {failure: plan.FailCompile, word: "this config cannot be built"},
	"endless": {failure: plan.FailTimeout, word: "compiling"},
	"crash":   {failure: plan.FailRuntime, word: "CUDA error"},
	"overrun": {failure: plan.FailRuntime, word: "outside out"},
	"hang":    {failure: plan.FailTimeout, word: "running"},
	"wrong":   {failure: plan.FailWrong, word: "index 50000"},
	"silent":  {failure: plan.FailWrong, word: "unwritten"},
}

func checkFailure(t *testing.T, config rules.Values, failure plan.Failure, detail string) {
	t.Helper()
	if want := expectedFailures[config["HABIT"].(string)]; failure != want.failure || !strings.Contains(detail, want.word) {
		t.Errorf("%v gave %q (%s), and should give %q (%s)", config, failure, detail, want.failure, want.word)
	}
}

func habits(in *manifest.Instance, names string) (configs []rules.Values) {
	for name := range strings.FieldsSeq(names) {
		configs = append(configs, must(in.Kernel.Rules.Complete(in.Problem, in.GPU, rules.Values{"HABIT": name})))
	}
	return configs
}

// ownRunner has its own worker and compilers, which wait behind no other test's.
func ownRunner(t *testing.T) (*runner.Runner, *compile.Pool) {
	own := must(compile.NewPool(pool.NVRTC))
	t.Cleanup(own.Close)
	r := runner.New(evaluate.NewCard(device), own)
	r.Timeout = 1500 * time.Millisecond
	t.Cleanup(r.Close)
	return r, own
}

// impatientRunner gives up on a compilation soon. What is meant to compile already has, however busy the cores are.
func impatientRunner(t *testing.T, in *manifest.Instance) *runner.Runner {
	r, own := ownRunner(t)
	compiling := withConfigs(in, habits(in, "good crash overrun hang wrong silent")...)
	selection.Compile(t.Context(), runner.Backend{Pool: own}, device.Arch, []*selection.Problem{compiling})
	screenHabits(t, r, in, "good")
	own.Timeout = 3 * time.Second
	return r
}

// slowRunner has the card to itself, and a slow problem ready on it.
func slowRunner(t *testing.T, in *manifest.Instance) *runner.Runner {
	reserve(t, cardShares)
	r, _ := ownRunner(t)
	r.Timeout = time.Minute
	_, err := r.Verify(t.Context(), in, habits(in, "good"), twoLaunches)
	check(t, err)
	return r
}

// screenHabits runs habits in order. The good ones must get a time, and each of the rest its own failure.
func screenHabits(t *testing.T, r *runner.Runner, in *manifest.Instance, names string) {
	t.Helper()
	configs := habits(in, names)
	readings, err := r.Screen(t.Context(), in, configs, 0)
	if err != nil || len(readings) != len(configs) {
		t.Errorf("%d readings for %q, and error %v", len(readings), names, err)
	}
	for i, reading := range readings {
		checkFailure(t, configs[i], reading.Failure, reading.Detail)
		if (reading.Failure == "") != (len(reading.Samples) > 0) {
			t.Errorf("%v has failure %q and samples %v", configs[i], reading.Failure, reading.Samples)
		}
	}
}

func TestGPUOnlyTheConfigThatWritesOutOfBoundsIsBlamed(t *testing.T) {
	in := bind(t, "faulty", "", needGPU(t))
	reserve(t, 1)
	r, _ := ownRunner(t)
	screenHabits(t, r, in, "good crash good overrun good")
}

// Every config adds into `total`, so a good one is right only if that buffer was reset.
func TestGPUNoConfigSeesAnEarlierOutput(t *testing.T) {
	in := bind(t, "faulty", "", needGPU(t))
	reserve(t, 1)
	r, _ := ownRunner(t)
	screenHabits(t, r, in, "good silent good good wrong good")
	timing, err := r.Time(t.Context(), in, habits(in, "good silent good"), evaluate.TimeOptions{Rounds: 3})
	check(t, err)
	for i, config := range habits(in, "good silent good") {
		checkFailure(t, config, timing.Readings[i].Failure, timing.Readings[i].Detail)
	}
}

func TestGPUHangsAreKilledAndLeaveNoChild(t *testing.T) {
	in := bind(t, "faulty", "", needGPU(t))
	isolate(t, 1, func() {
		t.Run("deadlines", func(t *testing.T) {
			r := impatientRunner(t, in)
			// The good configs queue behind the hang for longer than their own deadline.
			var all sync.WaitGroup
			for _, names := range []string{"endless good", "hang good", "good good good good"} {
				all.Go(func() { screenHabits(t, r, in, names) })
			}
			all.Wait()
		})
		if left := children(os.Getpid()); len(left) > 0 {
			t.Errorf("processes %v are left", left)
		}
	})
}

func TestGPUNoOrphanOutlivesSIGKILL(t *testing.T) {
	in := bind(t, "faulty", "", needGPU(t))
	if isIsolated() {
		r := impatientRunner(t, in)
		r.Timeout = time.Minute
		time.AfterFunc(500*time.Millisecond, func() { fmt.Println("hanging") })
		screenHabits(t, r, in, "hang endless")
		return
	}
	reserve(t, 1)
	parent := ownProcess(t)
	lines := bufio.NewScanner(must(parent.StdoutPipe()))
	said := ""
	check(t, parent.Start())
	for lines.Scan() && lines.Text() != "hanging" {
		said += lines.Text() + "\n"
	}
	orphans := children(parent.Process.Pid)
	worker := workerOf(parent.Process.Pid)
	check(t, parent.Process.Kill())
	_ = parent.Wait() // it reports the kill
	if worker == 0 {
		t.Fatalf("there was no worker to orphan\n%s", said)
	}
	dead := func(pid int) bool { return status(pid, "State") == "" || status(pid, "State") == "Z" }
	for start := time.Now(); len(orphans) > 0 && time.Since(start) < 20*time.Second; time.Sleep(50 * time.Millisecond) {
		orphans = slices.DeleteFunc(orphans, dead)
	}
	for _, pid := range orphans {
		t.Errorf("process %d outlived its parent, whose worker was %d", pid, worker)
		_ = must(os.FindProcess(pid)).Kill()
	}
}

func TestGPUDeadlineHoldsWithinOneLaunch(t *testing.T) {
	const budget, launch, slack = time.Second, 300 * time.Millisecond, 250 * time.Millisecond
	in := bind(t, "faulty", "delay_ms=300", needGPU(t))
	r := slowRunner(t, in)
	many := habits(in, strings.Repeat("good ", 20))
	for phase, run := range map[string]func(context.Context) error{
		"screening": func(ctx context.Context) error { _, err := r.Screen(ctx, in, many, 0); return err },
		"re-timing": func(ctx context.Context) error {
			_, err := r.Time(ctx, in, many[:2], evaluate.TimeOptions{Rounds: 100})
			return err
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), budget)
		start := time.Now()
		err := run(ctx)
		cancel()
		if took := time.Since(start); took > budget+launch+slack || err != nil && !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s took %v of a budget of %v, with error %v", phase, took, budget, err)
		}
	}
}

func TestGPUMemoryStaysFlatOver5000Trials(t *testing.T) {
	in := bind(t, "faulty", "n=4096", needGPU(t))
	isolate(t, cardShares, func() {
		r, _ := ownRunner(t)
		configs := selection.Sample(in, must(in.Space(map[string][]any{"HABIT": {"good"}})), 5000, 1)
		check(t, device.Attach())
		// Returns the device's bytes in use, less a constant, and the worker's bytes and descriptors.
		after := func(configs []rules.Values) (use [3]int64, worker int) {
			for some := range slices.Chunk(configs, 50) {
				readings, err := r.Verify(t.Context(), in, some[5:], twoLaunches)
				timed, timingErr := r.Screen(t.Context(), in, some[:5], 0)
				check(t, errors.Join(err, timingErr))
				for _, reading := range append(readings, timed...) {
					checkFailure(t, in.Default, reading.Failure, reading.Detail)
				}
			}
			worker = workerOf(os.Getpid())
			kib, _ := strconv.ParseInt(status(worker, "VmRSS"), 10, 64)
			descriptors := must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", worker)))
			return [3]int64{-cuda.FreeMemory(), kib << 10, int64(len(descriptors))}, worker
		}
		early, first := after(configs[:1000])
		late, last := after(configs[1000:5000])
		if first != last {
			t.Errorf("worker %d was replaced by %d", first, last)
		}
		for i, allowed := range []int64{16 << 20, 48 << 20, 0} {
			if grown := late[i] - early[i]; grown > allowed {
				t.Errorf("%s grew by %d", []string{"device memory", "host memory", "open descriptors"}[i], grown)
			}
		}
	})
}

func TestGPUAProblemTooLargeStopsNoOther(t *testing.T) {
	gpu := needGPU(t)
	reserve(t, 1)
	r, _ := ownRunner(t)
	small := bind(t, "faulty", "", gpu)
	vast := bind(t, "faulty", "n=250000000000", gpu)
	screenHabits(t, r, small, "good")
	readings, err := r.Screen(t.Context(), vast, habits(vast, "good"), 0)
	explained := regexp.MustCompile(`needs \d{13} bytes, and \d+ are free`)
	if len(readings) > 0 || !errors.Is(err, runner.ErrMemory) || !explained.MatchString(err.Error()) {
		t.Errorf("three terabytes gave readings %v and error %v", readings, err)
	}
	screenHabits(t, r, small, "good")
}

// The faulty kernel must be as faulty as the GPU tests take it to be.
func TestFaultyKernelCompilesAsIntended(t *testing.T) {
	if noNVRTC != nil {
		t.Skip(noNVRTC)
	}
	in := bind(t, "faulty", "", known("h100"))
	_, own := ownRunner(t)
	for _, config := range habits(in, "good crash overrun hang wrong silent broken endless") {
		if config["HABIT"] == "endless" {
			own.Timeout = time.Second
		}
		_, err := own.Link(t.Context(), 90, slices.Concat(must(in.Setup()).Reference.Launches, must(in.Plan(config)).Launches))
		if rejection := new(plan.Rejection); errors.As(err, &rejection) {
			checkFailure(t, config, rejection.Failure, rejection.Detail)
		} else if err != nil || config["HABIT"] == "broken" || config["HABIT"] == "endless" {
			t.Errorf("%v: %v", config, err)
		}
	}
}
