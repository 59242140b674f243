package tuner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/stats"
)

const (
	finalists = 5
	maxHeats  = 4 // with one field of runners
	maxFields = 6 // times that the field may change
)

func roundsFor(us float64) int {
	if us > 10_000 {
		return 3
	}
	return 8
}

// runner is a config in the finals.
type runner struct {
	config   rules.Values
	allowed  bool // it may win; otherwise it is there to be compared with
	stays    bool // to the last heat, however slow
	samples  []float64
	relError float64
}

// race is the finals of one problem. All of its runners' samples are from the same rounds.
type race struct {
	*problem
	runners []*runner
	entered map[string]*runner
	drift   map[int]float64 // by place in trials: the time in a heat over the time when screened
	cublas  []float64
	busy    bool
}

// enter adds a config, unless it is known to fail, and returns its runner.
func (r *race) enter(config rules.Values, stays bool) *runner {
	if r.fails(config) {
		return nil
	}
	key := config.String()
	if r.entered[key] == nil {
		r.entered[key] = &runner{config: config, allowed: r.allows(config)}
		r.runners = append(r.runners, r.entered[key])
	}
	r.entered[key].stays = r.entered[key].stays || stays
	return r.entered[key]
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

// shortlist enters the fastest trials, and the earliest as a yardstick. Screenings are ranked only
// against those from the same card, and those made while it was busy are ranked apart.
func (r *race) shortlist() {
	type group struct {
		card string
		busy bool
	}
	places := r.eligible()
	if len(places) == 0 {
		return
	}
	earliest, taken := places[0], map[group]int{}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(r.trials[a].TimeUS, r.trials[b].TimeUS) })
	for _, i := range places {
		if g := (group{r.trials[i].Card, r.trials[i].Busy}); taken[g] < finalists {
			taken[g]++
			r.enter(r.trials[i].Config, false)
		}
	}
	r.enter(r.trials[earliest].Config, false)
}

// run holds heats until the order is clear or a cap is reached. After `lastHeat` it starts no more.
func (r *race) run(ctx context.Context, lastHeat time.Time) error {
	for heats, fields, errs := 0, 1, 0; len(r.runners) > 0; {
		if err := r.heat(ctx); err != nil {
			if errs++; errs > 1 || ctx.Err() != nil {
				return err
			}
			continue
		}
		field := len(r.runners)
		if heats++; r.leader() == nil {
			r.shortlist()
		} else if passed(lastHeat) {
			return nil
		} else if fields < maxFields {
			r.recall()
		}
		if len(r.runners) > field {
			heats, fields, r.cublas = 0, fields+1, nil
			for _, c := range r.runners {
				c.samples = nil
			}
		} else if r.leader() == nil || r.thin() || heats == maxHeats {
			return nil
		}
	}
	return nil
}

func (r *race) heat(ctx context.Context) error {
	var configs []rules.Values
	for _, c := range r.runners {
		configs = append(configs, c.config)
	}
	busy := r.card.Busy()
	heat, err := r.card.Race(ctx, r.Task, configs, roundsFor(r.BestUS))
	if err != nil {
		return err
	}
	r.busy, r.cublas = r.busy || busy || r.card.Busy(), append(r.cublas, heat.Cublas...)
	if heat.Flops > 0 || heat.Bytes > 0 {
		r.Flops, r.Bytes = heat.Flops, heat.Bytes
	}
	for i, c := range r.runners {
		reading := heat.Readings[i]
		c.samples, c.relError = append(c.samples, reading.Samples...), max(c.relError, reading.RelError)
		place, tried := r.place[c.config.String()]
		if reading.Failure != "" {
			if c.samples = nil; tried {
				r.record(c.config, reading, r.busy)
			}
		} else if tried {
			r.drift[place] = stats.Median(reading.Samples) / r.trials[place].TimeUS
		}
	}
	r.runners = slices.DeleteFunc(r.runners, func(c *runner) bool { return len(c.samples) == 0 })
	return nil
}

// leader returns the fastest runner that may win, or nil.
func (r *race) leader() (best *runner) {
	for _, c := range r.runners {
		if c.allowed && len(c.samples) > 0 && (best == nil || stats.Median(c.samples) < stats.Median(best.samples)) {
			best = c
		}
	}
	return best
}

// recall gives a second chance to trials that were screened while the card ran slow: those next
// to a runner that has turned out faster than its screening, and that would lead if they did too.
func (r *race) recall() {
	const slow = 0.95
	places, lead, field := r.eligible(), stats.Median(r.leader().samples), len(r.runners)
	for pass := range 2 {
		if pass == 1 {
			slices.Reverse(places)
		}
		drift := 1.0
		for _, i := range places {
			if d, raced := r.drift[i]; raced {
				drift = d
			} else if drift < slow && r.trials[i].TimeUS*drift < lead && len(r.runners) < field+finalists {
				r.enter(r.trials[i].Config, false)
			}
		}
	}
}

// thin drops the runners that have clearly lost, and reports whether more samples would tell nothing.
func (r *race) thin() (clear bool) {
	leader := r.leader()
	clear = stats.Noise(leader.samples) <= noisyAbove
	r.runners = slices.DeleteFunc(r.runners, func(c *runner) bool {
		gap, doubt := behind(c.samples, leader.samples)
		lost := gap > doubt+tieWithin
		clear = clear && (lost || !c.allowed || doubt <= tieWithin)
		return lost && !c.stays
	})
	return clear
}
