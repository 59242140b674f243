package stored

import (
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// wantedByJobs returns the problems of the filter's jobs, with no card and no trials. Jobs that are
// one problem become one, with the first's name and the sum of their counts.
func (f Filter) wantedByJobs() []paramstore.Problem {
	var wanted []paramstore.Problem
	places := map[parammap.Key]int{}
	for _, job := range f.Jobs {
		p := paramstore.Problem{
			Key:    parammap.Key{Kernel: job.Kernel.Name, Problem: job.Problem.String()},
			Values: job.Problem,
			Name:   job.Name,
			Count:  job.Count,
			Origin: job.Kernel.Origin,
		}
		if i, seen := places[p.Key]; seen {
			wanted[i].Count += job.Count
		} else if f.matchesKernel(p) {
			places[p.Key] = len(wanted)
			wanted = append(wanted, p)
		}
	}
	return wanted
}

// card is the part of a key that says where a problem was tuned.
type card struct {
	name     string
	sms      int
	replayed bool
}

func (c card) key(wanted paramstore.Problem) parammap.Key {
	return parammap.Key{GPU: c.name, SMs: c.sms, Replayed: c.replayed, Kernel: wanted.Key.Kernel, Problem: wanted.Key.Problem}
}

// ofJobs lists the wanted problems, in their order and under their names, for each card that has begun
// any of them. One that the store lacks appears with no trials.
func ofJobs(wanted, problems []paramstore.Problem) []paramstore.Problem {
	byKey := map[parammap.Key]paramstore.Problem{}
	for _, p := range problems {
		byKey[p.Key] = p
	}
	cards := cardsThatBegan(wanted, problems)
	anyMeasured := slices.ContainsFunc(cards, func(c card) bool { return !c.replayed })

	var rows []paramstore.Problem
	for _, c := range cards {
		for _, want := range wanted {
			p, inStore := byKey[c.key(want)]
			if !inStore && c.replayed && anyMeasured {
				continue // beside a real tune, nobody is waiting for a replay to cover the model
			}
			if !inStore {
				p = want
				p.Key = c.key(want)
			}
			p.Name = want.Name
			p.Count = want.Count
			p.Origin = want.Origin // the store may be a copy, from beside another copy of the kernel
			rows = append(rows, p)
		}
	}
	return rows
}

// cardsThatBegan returns the cards that have any of the wanted problems, or else one card with no name.
func cardsThatBegan(wanted, problems []paramstore.Problem) []card {
	isWanted := map[parammap.Key]bool{}
	for _, want := range wanted {
		isWanted[want.Key] = true
	}
	var cards []card
	for _, p := range problems {
		c := card{name: p.Key.GPU, sms: p.Key.SMs, replayed: p.Key.Replayed}
		if isWanted[card{}.key(p)] && !slices.Contains(cards, c) {
			cards = append(cards, c)
		}
	}
	if len(cards) == 0 {
		return []card{{}}
	}
	return cards
}

// checkRestrictions refuses a winner that a job's restriction of a parameter rules out. A store has
// one winner for each problem, so there is no other to give.
func checkRestrictions(jobs []shapes.Job, problems []paramstore.Problem) error {
	for _, job := range jobs {
		for _, name := range slices.Sorted(maps.Keys(job.Only)) {
			for _, p := range problems {
				if p.Winner == nil || p.Key.Kernel != job.Kernel.Name || p.Key.Problem != job.Problem.String() {
					continue
				}
				value := p.Winner.Config[name]
				if !slices.ContainsFunc(job.Only[name], func(allowed any) bool { return expr.Equal(allowed, value) }) {
					return input.Errorf("the winner of %s has %s=%s, which --set rules out; for the best of the others, "+
						"tune with the same --set and a new --db", p.Key, name, rules.Spell(value))
				}
			}
		}
	}
	return nil
}
