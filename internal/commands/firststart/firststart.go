// Package firststart gives a server that is starting the bundle for its problems. The first start tunes them on
// the server's card, within a budget. Later ones find the bundle in the cache, and neither write nor compile.
package firststart

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/gpu/cache"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Request is what a loader asks for.
type Request struct {
	// Model tells this checkpoint, as this loader splits and rounds it, from every other.
	Model string
	// Shapes is the text of its shapes file. Nil takes the one that the last start of Model gave.
	Shapes  []byte
	GPU     string
	Budget  time.Duration // 0 takes the predicted configs, verified
	Release string        // tuna's
	Server  int           // the pid of the process that will serve

	// Note is told what belongs in the server's log.
	Note func(format string, args ...any)
}

// ErrUnknownModel means that the request must be made again, with its shapes.
var ErrUnknownModel = errors.New("no start has listed this model")

// start is a request whose card and problems are known.
type start struct {
	Request
	device cuda.Device
	card   gpus.Spec
	file   *shapes.File
	key    string // of its bundle
}

// ParseBudget reads a duration such as 90s or 4m, or a number of seconds.
func ParseBudget(text string) (time.Duration, error) {
	spelled := strings.ToLower(strings.Join(strings.Fields(text), ""))
	if _, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled += "s"
	}
	budget, err := time.ParseDuration(spelled)
	if err != nil || budget < 0 {
		return 0, input.Errorf("the time to tune (TUNA_TUNE_TIME, or tune_time=) is %q, and must be like 30s, 4m or 0", text)
	}
	return budget, nil
}

// Bundle returns the path of a bundle in which every problem has a verified winner.
func Bundle(ctx context.Context, r Request) (string, error) {
	devices, err := evaluate.Choose(r.GPU)
	if err != nil {
		return "", err
	}
	s := &start{Request: r, device: devices[0], card: evaluate.Spec(devices[0])}
	usual := shelfIn(cache.Path(), s.card)
	spare := shelfIn(cache.SparePath(), s.card)
	shelves := []shelf{usual}
	if cache.HasSpare() {
		shelves = append(shelves, spare)
	}
	if err := s.readShapes(shelves); err != nil {
		return "", err
	}
	for _, from := range shelves {
		if path := from.findBundle(s.key, s.Budget); path != "" {
			s.remember(from)
			return path, nil
		}
	}

	path, err := s.make(ctx, usual, nil)
	if !errors.As(err, new(unusable)) || ctx.Err() != nil {
		return path, err
	}
	s.Note("cannot use its cache (%v), so it keeps this start's work in %s; TUNA_CACHE names a better place", err, cache.SparePath())
	if spareErr := cache.UseSpare(); spareErr != nil {
		return "", printable.Errorf("%w; nor can it use %s: %w", err, cache.SparePath(), spareErr)
	}
	return s.make(ctx, spare, &usual)
}

// readShapes takes the request's shapes, or else the remembered ones.
func (s *start) readShapes(shelves []shelf) error {
	for _, from := range shelves {
		if s.Shapes == nil {
			s.Shapes = from.readSealed(s.shapesName())
		}
	}
	if s.Shapes == nil {
		return ErrUnknownModel
	}
	jobs, err := shapes.Parse("the model's shapes", s.Shapes)
	if err != nil {
		return err
	}
	for i := range jobs {
		ruleOutOverlap(&jobs[i])
	}
	s.file = &shapes.File{Name: "served", Jobs: jobs}
	s.key = s.bundleKey()
	return nil
}

// ruleOutOverlap keeps the search from configs that only win behind a call of their own kind, which is how a tune
// times them. In a model, the launch before is an engine's norm or attention, and lets nothing start early.
func ruleOutOverlap(job *shapes.Job) {
	const name = "overlap"
	if slices.Contains(job.Kernel.Rules.ParameterNames(), name) {
		job.Only = map[string][]any{name: {"none"}}
	}
}

func (s *start) shapesName() string { return digest(s.Release, s.Model) + ".shapes" }

// remember only spares the next start its listing, so a failure is no error.
func (s *start) remember(on shelf) {
	if on.readSealed(s.shapesName()) == nil {
		_ = on.writeSealed(s.shapesName(), s.Shapes)
	}
}

// bundleKey covers all that decides whether a bundle serves. A cubin loads on any driver of its major version.
// The layers' names and counts are left out, so that models and pipeline stages with the same problems share a bundle.
func (s *start) bundleKey() string {
	var problems []string
	for _, job := range s.file.Jobs {
		problems = append(problems, job.Kernel.Hash+" "+job.Problem.String())
	}
	slices.Sort(problems)
	const perMajorVersion = 1000
	driver := strconv.Itoa(int(s.device.Driver) / perMajorVersion)
	return digest(append(slices.Compact(problems), s.Release, driver)...)
}

// make tunes and exports, unless another process has done so while this one waited. It first takes over what
// an unusable shelf holds, if there is one.
func (s *start) make(ctx context.Context, on shelf, former *shelf) (string, error) {
	lock, err := on.lock(ctx, func() { s.Note("is waiting for another process, which is tuning into %s", on.folder) })
	if err != nil {
		return "", err
	}
	defer lock.Close()
	s.remember(on)
	if path := on.findBundle(s.key, s.Budget); path != "" {
		return path, nil
	}
	if err := on.repairStore(s.Note); err != nil {
		return "", err
	}
	if former != nil {
		on.adopt(*former)
	}
	scratch, err := os.MkdirTemp(on.folder, scratchPrefix)
	if err != nil {
		return "", unusable{cause: err}
	}
	defer os.RemoveAll(scratch)
	return s.tuneAndExport(ctx, on, scratch)
}
