package search

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
)

// Result is a point with its time. A failure takes +Inf.
type Result struct {
	Point Point
	Time  float64
}

func (r Result) failed() bool { return math.IsInf(r.Time, 1) }

// Search is one strategy at work on one space.
type Search struct {
	space    *Space
	varying  []int // the parameters that have a choice
	strategy strategy

	seed   uint64
	source *rand.PCG
	rng    *rand.Rand

	seen     map[string]bool // the keys of the points told or proposed
	told     []Result        // in the order in which they were told
	ranked   []Result        // the same results, fastest first
	lastGain gain

	pending    []Point // proposed, and not told yet
	preference preference

	starts []Point // to be proposed before any of the strategy's own
	batch  []Point // what the Ask in progress has gathered
	want   int     // how many points that Ask is for

	prior            *prior   // what neighbouring problems suggest, or nil
	neighbourResults []Result // some of those that the prior was made from, failures too
	ownMetric        metric   // learnt from the first metricBasis results, for use when there is no prior
	metricBasis      int

	nextPoint func() (Point, bool) // continues the walk of the whole space
	stopWalk  func()
}

// gain is a result that beat the ones before it by more than noise.
type gain struct {
	trial int // counted from 1
	time  float64
}

// New starts a search. The same seed and the same results give the same proposals.
func New(name string, space *Space, seed uint64) (*Search, error) {
	chosen, known := strategies[name]
	if !known {
		return nil, fmt.Errorf("unknown strategy %q", name)
	}
	source := rand.NewPCG(seed, 0)
	return &Search{
		space:    space,
		varying:  space.Varying(),
		strategy: chosen,
		seed:     seed,
		source:   source,
		rng:      rand.New(source),
		seen:     map[string]bool{},
		lastGain: gain{time: math.Inf(1)},
	}, nil
}

// Close releases the search.
func (s *Search) Close() {
	if s.stopWalk != nil {
		s.stopWalk()
	}
}

// Adaptive reports whether results change what is proposed. If not, batches may be of any size.
func (s *Search) Adaptive() bool { return s.strategy.adaptive }

// Start puts p, or the nearest legal point, ahead of the strategy's own proposals.
func (s *Search) Start(p Point) {
	if legal := s.space.Repair(p, noParam, s.rng); legal != nil {
		s.starts = append(s.starts, legal)
	}
}

// Ask returns up to n legal points that are new. It returns none only when the space is spent, or
// is so sparse that millions of steps find nothing more in it.
func (s *Search) Ask(n int) []Point {
	s.batch = nil
	s.want = n
	for len(s.starts) > 0 && !s.full() {
		s.offer(s.starts[0])
		s.starts = s.starts[1:]
	}
	s.reseed()
	if !s.full() {
		s.strategy.propose(s)
	}
	proposeAtRandom(s)
	s.pending = append(s.pending, s.batch...)
	return s.batch
}

// Tell records a result, which need not have been asked for.
func (s *Search) Tell(r Result) {
	s.seen[r.Point.Key()] = true
	s.told = append(s.told, r)
	s.pending = slices.DeleteFunc(s.pending, func(p Point) bool { return slices.Equal(p, r.Point) })
	place := sort.Search(len(s.ranked), func(i int) bool { return s.ranked[i].Time > r.Time })
	s.ranked = slices.Insert(s.ranked, place, r)

	const realGain = 0.995 // two timings of one config can differ by half a percent
	if r.Time < s.lastGain.time*realGain {
		s.lastGain = gain{trial: len(s.told), time: r.Time}
	}
}

// Staleness is how long the search has gone without a gain, where 1 means that progress has
// ended. More parameters, and a longer history of gains, earn more patience.
func (s *Search) Staleness() float64 {
	if s.strategy.triesAll {
		return 0
	}
	const basePatience, patiencePerParam = 40, 8 // in trials
	patience := basePatience + patiencePerParam*len(s.varying) + s.lastGain.trial/4
	return float64(len(s.told)-s.lastGain.trial) / float64(patience)
}

// reseed ties the random stream to how far the search has come, so that a resumed search goes on
// where it stopped and does not draw its history again.
func (s *Search) reseed() { s.source.Seed(s.seed, uint64(len(s.seen))) }

// full reports whether the batch has all the points that were asked for.
func (s *Search) full() bool { return len(s.batch) >= s.want }

// offer adds a legal point to the batch if it is new and there is room, and reports whether it did.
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
	working := sort.Search(len(s.ranked), func(i int) bool { return s.ranked[i].failed() })
	return s.ranked[:min(n, working)]
}

// latest returns up to n of the results told last.
func (s *Search) latest(n int) []Result { return s.told[max(len(s.told)-n, 0):] }

// differences counts the parameters in which two points differ.
func (s *Search) differences(p, q Point) int {
	count := 0
	for _, param := range s.varying {
		if p[param] != q[param] {
			count++
		}
	}
	return count
}

// firstN returns the first n items of a list, or all of them if it is shorter.
func firstN[T any](list []T, n int) []T { return list[:min(n, len(list))] }

func abs(x int) int { return max(x, -x) }
