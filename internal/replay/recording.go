package replay

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
	"github.com/tuna-autotuner/tuna/search"
	"github.com/tuna-autotuner/tuna/tuner"
)

// Recording is the trials of one problem on one kind of card.
type Recording struct {
	Path     string
	CutShort bool // the file ends early, and the results before that are used
	Name     string
	Count    int64
	Kernel   string
	GPU      gpus.Spec
	Problem  rules.Values
	Only     map[string][]any // parameters restricted to some of their values

	instance *kernels.Instance // if the recording is of a built-in kernel as it is today
	whole    *search.Space     // with no rules: it only locates configs
	points   []search.Point
	rows     map[string]row // by point
	hash     string
	cublasUS float64 // 0 if it was not recorded
}

var builtins = sync.OnceValue(func() map[string]*kernels.Kernel {
	all := map[string]*kernels.Kernel{}
	for _, name := range kernels.Builtins() {
		all[name], _ = kernels.Load(name)
	}
	return all
})

func (r *Recording) finish(t *table) error {
	if err := t.sort(); err != nil {
		return err
	}
	r.whole, r.points, r.rows = search.NewSpace(t.params, nil), t.points, make(map[string]row, len(t.rows))
	content := fmt.Append(nil, t.params)
	for i, point := range t.points {
		key := point.Key()
		r.rows[key] = t.rows[i]
		content = binary.BigEndian.AppendUint64(append(content, key...), math.Float64bits(t.rows[i].us))
	}
	r.hash = fmt.Sprintf("%.8x", sha256.Sum256(content))

	if !slices.Contains(kernels.Builtins(), r.Kernel) || builtins()[r.Kernel] == nil {
		return nil
	}
	kernel := builtins()[r.Kernel]
	problem, err := kernel.Rules.Problem(r.Problem)
	if err == nil && slices.Equal(slices.Sorted(slices.Values(kernel.Rules.ParameterNames())), slices.Sorted(maps.Keys(t.column))) {
		if in, err := kernel.Bind(problem, r.GPU); err == nil {
			r.Problem, r.instance = problem, in
		}
	}
	return nil
}

func (r *Recording) key() parammap.Key { return parammap.NewKey(r.GPU, r.Kernel, r.Problem, true) }

// tellApart makes the file's name part of a problem that several files claim.
func tellApart(recordings []*Recording) {
	claims := map[parammap.Key]int{}
	for _, r := range recordings {
		claims[r.key()]++
	}
	for _, r := range recordings {
		if claims[r.key()] > 1 {
			r.Problem["recording"], r.instance = filepath.Base(r.Path), nil
		}
	}
}

func (r *Recording) row(config rules.Values) (row, bool) {
	point, exact := r.whole.Locate(config)
	found, recorded := r.rows[point.Key()]
	return found, exact && recorded
}

// Task returns the recording as a problem to tune. Its space is its rows, and its build is their
// hash, so the trials of another recording of the problem are not taken for its own.
func (r *Recording) Task() *tuner.Task {
	t := &tuner.Task{
		About: paramstore.Problem{Key: r.key(), GPU: r.GPU, Values: r.Problem, Name: r.Name, Count: r.Count, Build: paramstore.Build{Source: r.hash}},
		Space: r.space, Restricted: len(r.Only) > 0,
		Legal: func(config rules.Values) bool { _, recorded := r.row(config); return recorded },
	}
	if in := r.instance; in != nil {
		t.Default, t.About.Rules, t.About.Origin, t.About.Layout = in.Default, in.Kernel.Rules, in.Kernel.Origin, in.Kernel.Layout
		if setup, err := in.Setup(); err == nil && setup.BytesIn == "" {
			t.About.Flops, t.About.Bytes = setup.Flops, setup.Bytes
		}
	}
	return t
}

func (r *Recording) space() (*search.Space, error) {
	points := slices.Clone(r.points)
	for i, param := range r.whole.Params {
		if only := r.Only[param.Name]; only != nil {
			points = slices.DeleteFunc(points, func(p search.Point) bool { return expr.Index(only, param.Values[p[i]]) < 0 })
		}
	}
	return search.Listed(r.whole.Params, points), nil
}

// Cards returns a stand-in for each kind of card that the recordings were made on.
func Cards(recordings []*Recording) (cards []tuner.Card) {
	all := player{}
	for _, r := range recordings {
		all[r.key()] = r
		if !slices.ContainsFunc(cards, func(c tuner.Card) bool { return c.GPU == r.GPU }) {
			cards = append(cards, tuner.Card{Evaluator: all, GPU: r.GPU})
		}
	}
	return cards
}

// player answers with the recorded time, the same whenever it is asked.
type player map[parammap.Key]*Recording

func (p player) Try(ctx context.Context, t *tuner.Task, configs []rules.Values, _ float64) ([]plan.Reading, error) {
	heat, err := p.Race(ctx, t, configs, 1)
	return heat.Readings, err
}

func (p player) Race(ctx context.Context, t *tuner.Task, configs []rules.Values, _ int) (heat tuner.Heat, err error) {
	if err := ctx.Err(); err != nil {
		return heat, err
	}
	for _, config := range configs {
		found, recorded := p[t.About.Key].row(config)
		reading := plan.Reading{Failure: found.failure, Detail: found.detail}
		if !recorded {
			reading = plan.Reading{Failure: plan.FailInvalid, Detail: "it is not in the recording"}
		} else if found.failure == "" {
			reading.Samples = []float64{found.us}
		}
		heat.Readings = append(heat.Readings, reading)
	}
	if us := p[t.About.Key].cublasUS; us > 0 {
		heat.Cublas = []float64{us}
	}
	return heat, nil
}

func (player) Busy() bool          { return false }
func (player) Release(*tuner.Task) {}
