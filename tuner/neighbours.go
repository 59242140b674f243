package tuner

import (
	"cmp"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
)

// A problem learns from its nearest neighbours when it starts, and again at intervals.
//
// What it sees must not depend on which compile happened to finish first, or a seed would not
// repeat a search. So problems come in waves of those searched side by side. A problem sees all of
// an earlier wave, and of its own wave the trials up to a mark some way behind its own. Under a
// deadline nothing repeats anyway, and it sees whatever there is.
const (
	teachers    = 4
	lessonEvery = 32 // trials
)

// neighbour is a problem of the store, of this run, or of both.
type neighbour struct {
	about  *paramstore.Problem
	stored paramstore.Problem // as the run found it
	live   *problem
}

// excerpt names the first trials of a neighbour.
type excerpt struct {
	about  *paramstore.Problem
	trials int
	winner *paramstore.Winner
}

// distance adds up the log ratios of two problems' sizes. Another attribute counts for more than
// most sizes do, and another GPU for more than that.
func distance(a, b *paramstore.Problem) (d float64) {
	const otherAttribute, otherGPU = 3, 6
	for name, v := range a.Values {
		x, _ := expr.Float(v)
		y, _ := expr.Float(b.Values[name])
		if x > 0 && y > 0 {
			d += math.Round(1024*math.Abs(math.Log(x/y))) / 1024 // exact in any order of adding
		} else if b.Values[name] == nil || !expr.Equal(v, b.Values[name]) {
			d += otherAttribute
		}
	}
	for name := range b.Values {
		if a.Values[name] == nil {
			d += otherAttribute
		}
	}
	if a.Key.GPU != b.Key.GPU || a.Key.SMs != b.Key.SMs {
		d += otherGPU
	}
	return d
}

// nearest returns p's teachers, nearest first. Those of its own wave have nothing to teach at
// first, so others stand by.
func (r *run) nearest(p *problem) []*neighbour {
	if p.neighbours != nil {
		return p.neighbours
	}
	var all []*neighbour
	far := map[*neighbour]float64{}
	for _, n := range r.known {
		alike := n.live != p && n.about.Key.Kernel == p.about.Key.Kernel && n.about.Key.Replayed == p.about.Key.Replayed
		if alike && (n.stored.Best != nil || n.stored.Winner != nil || n.live != nil && n.live.wave <= p.wave) {
			all, far[n] = append(all, n), distance(&p.Task.About, n.about)
		}
	}
	slices.SortStableFunc(all, func(a, b *neighbour) int { return cmp.Compare(far[a], far[b]) })
	p.neighbours = []*neighbour{}
	for i, settled := 0, 0; i < len(all) && settled < teachers; i++ {
		if n := all[i]; n.live == nil || n.live.wave != p.wave || n.stored.Best != nil {
			p.neighbours, settled = append(p.neighbours, n), settled+1
		} else if i < teachers {
			p.neighbours = append(p.neighbours, n)
		}
	}
	return p.neighbours
}

func (p *problem) lessonDue() bool { return p.shown.New >= p.nextLesson }

// mark is how many new trials of its own wave a problem sees.
func (p *problem) mark() int { return max(p.nextLesson/2, p.nextLesson-lessonEvery) }

// ready reports whether p's teachers have come far enough for its next step.
func (r *run) ready(p *problem) bool {
	return !p.lessonDue() || !slices.ContainsFunc(r.nearest(p), func(n *neighbour) bool {
		q := n.live
		return q != nil && !q.shown.Done && (q.wave < p.wave || q.wave == p.wave && q.shown.New < p.mark())
	})
}

// lesson returns what p is to learn before its next step.
func (r *run) lesson(p *problem) (lesson []excerpt) {
	if !p.lessonDue() {
		return nil
	}
	for _, n := range r.nearest(p) {
		e := excerpt{&n.stored, n.stored.Trials, n.stored.Winner}
		switch q := n.live; {
		case q == nil || q.wave > p.wave || q.shown.New == 0:
		case q.wave < p.wave || !r.Deadline.IsZero():
			e = excerpt{&q.Task.About, q.shown.Trials, q.shown.Winner}
		case p.mark() > 0:
			e.about, e.trials = &q.Task.About, q.shown.Trials-max(q.shown.New-p.mark(), 0)
		}
		if len(lesson) < teachers && (e.trials > 0 || e.winner != nil) {
			lesson = append(lesson, e)
		}
	}
	p.nextLesson += lessonEvery
	return lesson
}

func (p *problem) learn(lesson []excerpt) error {
	if len(lesson) == 0 || !p.search.Adaptive() {
		return nil
	}
	if err := p.run.journal.flush(); err != nil {
		return err
	}
	var neighbours [][]search.Result
	for _, e := range lesson {
		trials, err := p.run.journal.store.Trials(e.about.Key, e.about.Build)
		if err != nil {
			return err
		}
		if trials = trials[:min(len(trials), e.trials)]; e.winner != nil {
			trials = append(trials, paramstore.Trial{Config: e.winner.Config}) // with no time, it ranks first
		}
		var results []search.Result
		for _, t := range trials {
			if point := p.translate(t.Config); point != nil {
				results = append(results, search.Result{Point: point, Time: cost(t)})
			}
		}
		if slices.ContainsFunc(results, func(r search.Result) bool { return !math.IsInf(r.Time, 1) }) {
			neighbours = append(neighbours, results)
		}
	}
	p.search.Learn(neighbours)
	return nil
}

// translate returns the point nearest to a config of another problem or build, or nil if that had
// other parameters.
func (p *problem) translate(config rules.Values) search.Point {
	lacks := func(param search.Param) bool { return config[param.Name] == nil }
	if slices.ContainsFunc(p.space.Params, lacks) {
		if config = p.complete(config); slices.ContainsFunc(p.space.Params, lacks) {
			return nil
		}
	}
	point, _ := p.space.Locate(config)
	return point
}
