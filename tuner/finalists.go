package tuner

import (
	"iter"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/stats"
)

const finalistCount = 5

// finalist is a config in the finals.
type finalist struct {
	config   Values
	allowed  bool // it may win; otherwise it is there to be compared with
	stays    bool // to the last round, however slow
	samples  []float64
	relError float64
	byEvents bool
}

// choose fills the finals afresh. After a failure the next fastest config takes its place, and those
// that were dropped come back, since it may be the failed one that they lost to.
func (f *finals) choose() {
	f.finalists = nil
	f.added = map[string]*finalist{}
	f.cublas = nil
	f.addFastest()
	f.stored = nil
	if f.storedWinner != nil {
		f.stored = f.addToStay(f.storedWinner.Config)
	}
	if config := f.Task.Default; config != nil && f.Task.Legal(config) {
		f.byDefault = f.addToStay(config)
	}
	for _, config := range f.untuned {
		f.addToStay(config)
	}
	for _, config := range f.suggested {
		f.add(config)
	}
}

// add makes a config a finalist, unless it is known to fail. One that has been dropped stays out.
func (f *finals) add(config Values) *finalist {
	if f.fails(config) {
		return nil
	}
	key := config.String()
	if f.added[key] == nil {
		f.added[key] = &finalist{config: config, allowed: f.allows(config)}
		f.finalists = append(f.finalists, f.added[key])
	}
	return f.added[key]
}

// addToStay adds a config whose time is wanted even if it loses.
func (f *finals) addToStay(config Values) *finalist {
	c := f.add(config)
	if c != nil {
		c.stays = true
	}
	return c
}

// addFastest adds the fastest trials. Screenings are ranked only against those from the same card,
// and those made while it was busy are ranked apart. The earliest trial is added too, because it
// shows whether the card ran slow at first.
func (f *finals) addFastest() {
	type group struct {
		card string
		busy bool
	}
	places := f.eligible()
	if len(places) == 0 {
		return
	}
	earliest := f.trials[places[0]]
	slices.SortStableFunc(places, f.byTime)
	taken := map[group]int{}
	for _, i := range places {
		t := f.trials[i]
		g := group{card: t.Card, busy: t.Busy}
		if taken[g] < finalistCount {
			taken[g]++
			f.add(t.Config)
		}
	}
	f.add(earliest.Config)
}

// addScreenedSlow gives a second chance to trials that were screened while the card ran slow: those
// next to a finalist that has turned out faster than its screening, and that would lead if they did too.
func (f *finals) addScreenedSlow() {
	const slow = 0.95
	leadUS := stats.Median(f.leader().samples)
	limit := len(f.finalists) + finalistCount
	walk := func(places iter.Seq2[int, int]) {
		drift := 1.0 // of the last finalist passed
		for _, i := range places {
			if measured, isFinalist := f.drift[i]; isFinalist {
				drift = measured
			} else if drift < slow && f.trials[i].TimeUS*drift < leadUS && len(f.finalists) < limit {
				f.add(f.trials[i].Config)
			}
		}
	}
	places := f.eligible()
	walk(slices.All(places))
	walk(slices.Backward(places))
}

// leader returns the fastest finalist that may win, or nil.
func (f *finals) leader() (best *finalist) {
	for _, c := range f.finalists {
		if !c.allowed || len(c.samples) == 0 {
			continue
		}
		if best == nil || stats.Median(c.samples) < stats.Median(best.samples) {
			best = c
		}
	}
	return best
}

// dropLosers drops the finalists that have clearly lost, and reports whether more samples would tell nothing.
func (f *finals) dropLosers() (settled bool) {
	leader := f.leader()
	settled = stats.Noise(leader.samples) <= noisyAbove
	var kept []*finalist
	for _, c := range f.finalists {
		gap, doubt := behind(c.samples, leader.samples)
		lost := gap > doubt+tieWithin
		if !lost && c.allowed && doubt > tieWithin {
			settled = false
		}
		if !lost || c.stays {
			kept = append(kept, c)
		}
	}
	f.finalists = kept
	return settled
}

// finished reports whether a config, which may be nil, has neither failed nor been dropped.
func (f *finals) finished(c *finalist) bool { return slices.Contains(f.finalists, c) }
