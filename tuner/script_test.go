package tuner

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
	"github.com/tuna-autotuner/tuna/search"
)

var testGPU = gpus.Spec{Name: "Test", Arch: 90, SMs: 10, PeakGBs: 1000}

// call is one sample that the script is asked for.
type call struct {
	task    *Task
	x       int // the config's first parameter
	config  rules.Values
	tried   int // screenings before it
	inFinal bool
}

// script is an evaluator whose card behaves as a test says.
type script struct {
	us      func(call) float64
	failure func(call) plan.Reading
	err     func(call) error
	confirm func(call) (plan.Reading, error)
	takes   func(call) time.Duration // for each sample
	busy    bool
	bytes   float64

	sync.Mutex
	tries    []call
	batches  int
	released int
}

// valley is fastest, at 100 µs, where x is best.
func valley(best int) func(call) float64 {
	return func(c call) float64 { return 100 + 3*math.Abs(float64(c.x-best)) }
}

// jitter scales times by up to ± spread.
func jitter(us func(call) float64, spread float64, seed uint64) func(call) float64 {
	rng := rand.New(rand.NewPCG(seed, 0))
	return func(c call) float64 { return us(c) * (1 + spread*(2*rng.Float64()-1)) }
}

func (s *script) sample(ctx context.Context, c call, r *plan.Reading) error {
	if s.takes != nil && ctx.Err() == nil {
		time.Sleep(s.takes(c))
	}
	s.Lock()
	defer s.Unlock()
	if s.err != nil {
		if err := s.err(c); err != nil {
			return err
		}
	}
	if s.failure != nil && s.failure(c).Failure != "" {
		*r = s.failure(c)
	} else {
		r.Samples = append(r.Samples, s.us(c))
	}
	return ctx.Err()
}

func (s *script) call(t *Task, config rules.Values, inFinal bool) call {
	s.Lock()
	defer s.Unlock()
	return call{t, int(config["x"].(int64)), config, len(s.tries), inFinal}
}

func (s *script) Try(ctx context.Context, t *Task, configs []rules.Values, _ float64) (readings []plan.Reading, _ error) {
	for _, config := range configs {
		c, r := s.call(t, config, false), plan.Reading{}
		for range 3 {
			if err := s.sample(ctx, c, &r); err != nil {
				return readings, err
			}
		}
		s.Lock()
		s.tries, readings = append(s.tries, c), append(readings, r)
		s.Unlock()
	}
	return readings, nil
}

func (s *script) Race(ctx context.Context, t *Task, configs []rules.Values, rounds int) (Rounds, error) {
	batch := Rounds{Readings: make([]plan.Reading, len(configs)), Bytes: s.bytes}
	for range rounds {
		for i, config := range configs {
			if err := s.sample(ctx, s.call(t, config, true), &batch.Readings[i]); err != nil {
				return Rounds{}, err
			}
		}
		batch.Cublas = append(batch.Cublas, 300)
	}
	s.Lock()
	defer s.Unlock()
	s.batches++
	return batch, nil
}

func (s *script) Confirm(ctx context.Context, t *Task, config rules.Values) (plan.Reading, error) {
	if s.confirm == nil {
		return plan.Reading{}, ctx.Err()
	}
	return s.confirm(s.call(t, config, true))
}

func (s *script) Busy() bool { return s.busy }

func (s *script) Release(*Task) {
	s.Lock()
	defer s.Unlock()
	s.released++
}

// tried lists the x of each screening, in order.
func (s *script) tried() (xs []int) {
	for _, c := range s.tries {
		xs = append(xs, c.x)
	}
	return xs
}

// errorIf gives err for the calls that `when` picks.
func errorIf(err error, when func(call) bool) func(call) error {
	return func(c call) error {
		if when(c) {
			return err
		}
		return nil
	}
}

// grid is a task whose parameters x, y and so on each run from 0 to below their size.
func grid(m int, sizes ...int) *Task {
	var params []search.Param
	var limits []search.Rule
	origin := rules.Values{}
	for i, size := range sizes {
		param := search.Param{Name: "xyzw"[i : i+1]}
		for v := range max(size, 1) {
			param.Values = append(param.Values, int64(v))
		}
		params, origin[param.Name] = append(params, param), int64(0)
		limits = append(limits, search.Rule{Params: []int{i}, Allows: func(p search.Point) bool { return p[i] < size }})
	}
	problem := rules.Values{"m": int64(m)}
	return &Task{
		About: paramstore.Problem{
			Key: parammap.NewKey(testGPU, "k", problem, false), GPU: testGPU, Values: problem, Count: 1,
			Build: paramstore.Build{Source: "one", NVRTC: "12.9"},
		},
		Default: origin,
		Space:   func() (*search.Space, error) { return search.NewSpace(params, limits), nil },
		Legal:   func(c rules.Values) bool { return c["x"].(int64) < int64(sizes[0]) },
	}
}

// below restricts a task of one parameter to x < limit.
func below(t *Task, limit int) *Task {
	t.Space, t.Restricted = grid(0, limit).Space, true
	return t
}

// fixture is a store to tune in, run after run.
type fixture struct {
	*testing.T
	path  string
	store *paramstore.Store
}

func newFixture(t *testing.T) fixture {
	path := filepath.Join(t.TempDir(), "tuna.db")
	store, err := paramstore.Open(path, paramstore.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return fixture{t, path, store}
}

func (l fixture) tuneOn(cards []Card, o Options, tasks ...*Task) []Result {
	l.Helper()
	o.Strategy = cmp.Or(o.Strategy, "auto")
	results, err := Run(l.Context(), l.store, cards, tasks, o)
	if err != nil {
		l.Fatal(err)
	}
	return results
}

func (s *script) cards() []Card { return []Card{{Evaluator: s, GPU: testGPU, UUID: "A"}} }

func (l fixture) tune(s *script, o Options, t *Task) Result {
	l.Helper()
	return l.tuneOn(s.cards(), o, t)[0]
}

func (l fixture) trials(t *Task) []paramstore.Trial {
	l.Helper()
	trials, err := l.store.Trials(t.About.Key, t.About.Build)
	if err != nil {
		l.Fatal(err)
	}
	return trials
}

func (l fixture) stored(t *Task) paramstore.Problem {
	l.Helper()
	problems, err := l.store.Problems()
	i := slices.IndexFunc(problems, func(p paramstore.Problem) bool { return p.Key == t.About.Key })
	if err != nil || i < 0 {
		l.Fatalf("the problem is not stored: %v", err)
	}
	return problems[i]
}

// wins checks the winner that is shown and the one that is stored.
func (l fixture) wins(r Result, x int) {
	l.Helper()
	if r.Err != nil {
		l.Fatal(r.Err)
	}
	for _, w := range []*paramstore.Winner{r.Winner, l.stored(r.Task).Winner} {
		if w == nil || w.Config["x"] != int64(x) {
			l.Fatalf("the winner is %+v, want x=%d", w, x)
		}
	}
}
