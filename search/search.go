package search

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
)

// A strategy appends to the batch through offer, until full says that it has enough. Whatever it
// leaves is filled at random. It keeps no state but the results, so a search can resume from them.
type strategy func(s *Search)

var strategies = map[string]strategy{"auto": auto, "evolve": evolve, "grid": grid, "random": func(*Search) {}, "exhaustive": exhaustive}

// Strategies lists the strategies by name, the default first.
func Strategies() []string { return []string{"auto", "evolve", "grid", "random", "exhaustive"} }

// Result is a point with its time. A failure takes +Inf.
type Result struct {
	Point Point
	Time  float64
}

// Search is one strategy at work on one space.
type Search struct {
	space    *Space
	name     string
	varying  []int
	seed     uint64
	source   *rand.PCG
	rng      *rand.Rand
	seen     map[string]bool // told or proposed
	told     []Result        // in order
	ranked   []Result        // fastest first
	improved int             // how many had been told at the last real gain
	record   float64         // the time at that gain
	starts   []Point
	prior    *prior
	learnt   metric // from the first learntAt results
	learntAt int

	batch []Point
	want  int
	next  func() (Point, bool) // walks the whole space
	stop  func()
}

// New starts a search. The same seed and the same results give the same proposals.
func New(name string, space *Space, seed uint64) (*Search, error) {
	if strategies[name] == nil {
		return nil, fmt.Errorf("unknown strategy %q", name)
	}
	source := rand.NewPCG(seed, 0)
	return &Search{
		space: space, name: name, varying: space.Varying(), record: math.Inf(1),
		seed: seed, source: source, rng: rand.New(source), seen: map[string]bool{},
	}, nil
}

// reseed ties the random stream to how far the search has come, so that a resumed search goes on
// where it stopped and does not draw its history again.
func (s *Search) reseed() { s.source.Seed(s.seed, uint64(len(s.seen))) }

// Close releases the search.
func (s *Search) Close() {
	if s.stop != nil {
		s.stop()
	}
}

// Adaptive reports whether results change what is proposed. If not, batches may be of any size.
func (s *Search) Adaptive() bool { return s.name != "random" && s.name != "exhaustive" }

// Start puts p, or the nearest legal point, ahead of the strategy's own proposals.
func (s *Search) Start(p Point) {
	if p = s.space.Repair(p, -1, s.rng); p != nil {
		s.starts = append(s.starts, p)
	}
}

// Ask returns up to n legal points that are new. It returns none only when the space is spent, or
// is so sparse that millions of steps find nothing more in it.
func (s *Search) Ask(n int) []Point {
	s.batch, s.want = nil, n
	for ; len(s.starts) > 0 && !s.full(); s.starts = s.starts[1:] {
		s.offer(s.starts[0])
	}
	if s.reseed(); !s.full() {
		strategies[s.name](s)
	}
	for misses := 0; !s.full() && misses < 200; misses++ {
		if misses == 0 {
			s.reseed()
		}
		p := s.space.Sample(s.rng)
		if p == nil {
			return s.batch
		}
		if s.offer(p) {
			misses = -1
		}
	}
	exhaustive(s) // draws keep repeating, so little is left
	return s.batch
}

// Tell records a result, which need not have been asked for.
func (s *Search) Tell(r Result) {
	s.seen[r.Point.Key()] = true
	s.told = append(s.told, r)
	at := sort.Search(len(s.ranked), func(i int) bool { return s.ranked[i].Time > r.Time })
	s.ranked = slices.Insert(s.ranked, at, r)
	const realGain = 0.995 // less than this is noise
	if r.Time < s.record*realGain {
		s.record, s.improved = r.Time, len(s.told)
	}
}

// Staleness is how long the search has gone without a gain, where 1 means that progress has
// ended. More parameters, and a longer history of gains, earn more patience.
func (s *Search) Staleness() float64 {
	if s.name == "exhaustive" {
		return 0
	}
	return float64(len(s.told)-s.improved) / float64(40+8*len(s.varying)+s.improved/4)
}

func (s *Search) full() bool { return len(s.batch) >= s.want }

// offer adds a legal point to the batch if it is new and there is room.
func (s *Search) offer(p Point) bool {
	if p == nil || s.full() || s.seen[p.Key()] {
		return false
	}
	s.seen[p.Key()] = true
	s.batch = append(s.batch, p)
	return true
}

// best returns up to n of the fastest results that did not fail.
func (s *Search) best(n int) []Result {
	working := sort.Search(len(s.ranked), func(i int) bool { return math.IsInf(s.ranked[i].Time, 1) })
	return s.ranked[:min(n, working)]
}

func exhaustive(s *Search) {
	for !s.full() {
		if s.next == nil {
			s.next, s.stop = iter.Pull(s.space.All())
		}
		p, more := s.next()
		if !more {
			return
		}
		s.offer(p)
	}
}
