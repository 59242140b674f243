package tuner

import (
	"cmp"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
)

// A problem learns from its nearest neighbours' trials when it starts, and again at intervals.
//
// What it sees must not depend on which compile happened to finish first, or a seed would not
// repeat a search. So problems come in waves of those searched side by side. A problem sees all of
// an earlier wave, and of its own wave only as many trials as every one of them is sure to have.
// Under a deadline nothing repeats anyway, and it sees whatever there is.
const (
	neighbourCount = 4
	transferEvery  = 32 // trials
)

// neighbour is a problem of the store, of this run, or of both.
type neighbour struct {
	about  *paramstore.Problem
	stored paramstore.Problem // as the run found it
	live   *problem
}

// neighbourTrials names a neighbour's first trials, and its winner.
type neighbourTrials struct {
	about  *paramstore.Problem
	count  int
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

// canInform reports whether a neighbour has trials that p may see, or will have.
func (n *neighbour) canInform(p *problem) bool {
	sameKind := n.about.Key.Kernel == p.about.Key.Kernel && n.about.Key.Replayed == p.about.Key.Replayed
	hasResults := n.stored.Best != nil || n.stored.Winner != nil
	runsInTime := n.live != nil && n.live.wave <= p.wave
	return n.live != p && sameKind && (hasResults || runsInTime)
}

// nearest returns p's neighbours, nearest first. Those of its own wave have no trials at first, so
// farther ones that do are listed as well.
func (r *run) nearest(p *problem) []*neighbour {
	if p.neighbours != nil {
		return p.neighbours
	}
	var all []*neighbour
	distances := map[*neighbour]float64{}
	for _, n := range r.known {
		if n.canInform(p) {
			all = append(all, n)
			distances[n] = distance(&p.Task.About, n.about)
		}
	}
	slices.SortStableFunc(all, func(a, b *neighbour) int { return cmp.Compare(distances[a], distances[b]) })

	p.neighbours = []*neighbour{}
	withTrials := 0
	for i := 0; i < len(all) && withTrials < neighbourCount; i++ {
		n := all[i]
		hasTrials := n.live == nil || n.live.wave != p.wave || n.stored.Best != nil
		if hasTrials {
			withTrials++
		}
		if hasTrials || i < neighbourCount {
			p.neighbours = append(p.neighbours, n)
		}
	}
	return p.neighbours
}

func (p *problem) transferDue() bool { return p.published.New >= p.nextTransfer }

// visibleInWave is how many new trials a problem sees of each neighbour in its own wave. It lags
// the problem's own count, so that they seldom wait for each other.
func (p *problem) visibleInWave() int { return max(p.nextTransfer/2, p.nextTransfer-transferEvery) }

// ready reports whether p's neighbours have come far enough for its next step.
func (r *run) ready(p *problem) bool {
	if !p.transferDue() {
		return true
	}
	for _, n := range r.nearest(p) {
		q := n.live
		if q == nil || q.published.Done {
			continue
		}
		if q.wave < p.wave || q.wave == p.wave && q.published.New < p.visibleInWave() {
			return false
		}
	}
	return true
}

// transferFor returns what p is to learn before its next step.
func (r *run) transferFor(p *problem) (transfer []neighbourTrials) {
	if !p.transferDue() {
		return nil
	}
	for _, n := range r.nearest(p) {
		seen := n.visibleTo(p)
		if len(transfer) < neighbourCount && (seen.count > 0 || seen.winner != nil) {
			transfer = append(transfer, seen)
		}
	}
	p.nextTransfer += transferEvery
	return transfer
}

func (n *neighbour) visibleTo(p *problem) neighbourTrials {
	stored := neighbourTrials{about: &n.stored, count: n.stored.Trials, winner: n.stored.Winner}
	q := n.live
	switch {
	case q == nil || q.wave > p.wave || q.published.New == 0:
		return stored
	case q.wave < p.wave || !p.run.Deadline.IsZero():
		return neighbourTrials{about: &q.Task.About, count: q.published.Trials, winner: q.published.Winner}
	case p.visibleInWave() > 0:
		hidden := max(q.published.New-p.visibleInWave(), 0)
		return neighbourTrials{about: &q.Task.About, count: q.published.Trials - hidden, winner: stored.winner}
	}
	return stored
}

// learn tells the search of its neighbours' trials.
func (p *problem) learn(transfer []neighbourTrials) error {
	if len(transfer) == 0 || !p.search.Adaptive() {
		return nil
	}
	// They are read from the store, since the neighbours' own lists belong to other goroutines.
	if err := p.run.journal.flush(); err != nil {
		return err
	}
	var neighbours [][]search.Result
	for _, n := range transfer {
		results, err := p.resultsOf(n)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(results, func(r search.Result) bool { return !math.IsInf(r.Time, 1) }) {
			neighbours = append(neighbours, results)
		}
	}
	p.search.Learn(neighbours)
	return nil
}

// resultsOf returns a neighbour's trials as points of this problem's space.
func (p *problem) resultsOf(n neighbourTrials) ([]search.Result, error) {
	trials, err := p.run.journal.store.Trials(n.about.Key, n.about.Build)
	if err != nil {
		return nil, err
	}
	trials = trials[:min(len(trials), n.count)]
	if n.winner != nil {
		trials = append(trials, paramstore.Trial{Config: n.winner.Config}) // with no time, it ranks first
	}
	var results []search.Result
	for _, t := range trials {
		if point := p.translate(t.Config); point != nil {
			results = append(results, search.Result{Point: point, Time: cost(t)})
		}
	}
	return results, nil
}

// translate returns the point nearest to a config of another problem or build, or nil if that had
// other parameters.
func (p *problem) translate(config Values) search.Point {
	if !p.hasEveryParameter(config) {
		config = p.complete(config)
	}
	if !p.hasEveryParameter(config) {
		return nil
	}
	point, _ := p.space.Locate(config)
	return point
}

func (p *problem) hasEveryParameter(config Values) bool {
	return !slices.ContainsFunc(p.space.Params, func(param search.Param) bool { return config[param.Name] == nil })
}
