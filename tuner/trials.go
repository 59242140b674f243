package tuner

import (
	"cmp"
	"math"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/stats"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/search"
)

// trial is a stored trial, with its point if the task's space holds it.
type trial struct {
	paramstore.Trial
	point search.Point
}

// cost is a trial's time as a search takes it.
func cost(t paramstore.Trial) float64 {
	if t.Failure != "" {
		return math.Inf(1)
	}
	return t.TimeUS
}

// record stores what a config's reading showed.
func (p *problem) record(config Values, r Reading, busy bool) search.Result {
	t := paramstore.Trial{
		Config:   config,
		Failure:  r.Failure,
		Detail:   r.Detail,
		RelError: r.RelError,
		Card:     p.card.UUID,
		Busy:     busy,
		At:       time.Now().UTC(),
	}
	if r.Failure == "" {
		t.TimeUS = stats.Median(r.Samples)
	} else {
		p.Failures = append(p.Failures, t)
		p.dropWinner(config)
	}
	if busy {
		p.note("another process used the card; the trials that it may have slowed are marked")
	}
	if r.Note != "" {
		p.note("%s", r.Note)
	}
	if !p.tried(config) {
		p.New++
	}
	point := p.remember(t)
	p.changed = true
	p.save(nil, t)
	return search.Result{Point: point, Time: cost(t)}
}

// remember adds or replaces a trial, and returns its point.
func (p *problem) remember(t paramstore.Trial) search.Point {
	key := t.Config.String()
	if _, tried := p.place[key]; !tried {
		p.place[key] = len(p.trials)
		p.trials = append(p.trials, trial{point: p.locate(t.Config)})
		p.Trials = len(p.trials)
	}
	slot := &p.trials[p.place[key]]
	if slot.Failure != "" {
		p.Failed--
	}
	wasBest := slot.TimeUS > 0 && slot.TimeUS == p.BestUS
	slot.Trial = t
	if wasBest {
		p.BestUS = p.fastest(func(*trial) bool { return true })
	}
	switch {
	case t.Failure != "":
		p.Failed++
	case slot.point != nil && (p.BestUS == 0 || t.TimeUS < p.BestUS):
		p.BestUS = t.TimeUS
	}
	return slot.point
}

// locate returns a config's point, or nil if the space does not hold it.
func (p *problem) locate(config Values) search.Point {
	if point, exact := p.space.Locate(config); exact && p.space.Legal(point) {
		return point
	}
	return nil
}

func (p *problem) tried(config Values) bool {
	_, tried := p.place[config.String()]
	return tried
}

func (p *problem) fails(config Values) bool {
	i, tried := p.place[config.String()]
	return tried && p.trials[i].Failure != ""
}

// allows reports whether a config may win. One that the search would pass over still may.
func (p *problem) allows(config Values) bool {
	return p.locate(config) != nil || !p.Task.Restricted && p.Task.Legal(config)
}

// eligible lists the places of the trials that work and may win, in the order tried.
func (p *problem) eligible() (places []int) {
	for i, t := range p.trials {
		if t.Failure == "" && (t.point != nil || p.allows(t.Config)) {
			places = append(places, i)
		}
	}
	return places
}

// byTime orders two places in trials, the faster first.
func (p *problem) byTime(a, b int) int { return cmp.Compare(p.trials[a].TimeUS, p.trials[b].TimeUS) }

// bestOnThisCard is the fastest screening on this very card, or 0.
func (p *problem) bestOnThisCard() float64 {
	return p.fastest(func(t *trial) bool { return t.Card == p.card.UUID })
}

// fastest is the least time among some of the space's trials, or 0.
func (p *problem) fastest(among func(*trial) bool) (us float64) {
	for i := range p.trials {
		t := &p.trials[i]
		if t.point != nil && t.Failure == "" && among(t) && (us == 0 || t.TimeUS < us) {
			us = t.TimeUS
		}
	}
	return us
}

// complete gives a config the one form that it is keyed by.
func (p *problem) complete(config Values) Values {
	if p.about.Rules == nil {
		return config
	}
	whole, err := p.about.Rules.Complete(p.about.Values, p.about.GPU, config)
	if err != nil {
		return config
	}
	return whole
}
