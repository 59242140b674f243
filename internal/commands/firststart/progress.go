package firststart

import (
	"time"

	"github.com/tuna-autotuner/tuna/tuner"
)

// progress keeps a server's log from falling silent, in a few lines.
type progress struct {
	note     func(format string, args ...any)
	ends     time.Time
	every    time.Duration
	nextLine time.Time
	trials   map[*tuner.Task]int
}

func newProgress(limit time.Duration, note func(format string, args ...any)) *progress {
	const shortestGap, lines = 10 * time.Second, 4
	every := max(limit/lines, shortestGap)
	now := time.Now()
	return &progress{note: note, ends: now.Add(limit), every: every, nextLine: now.Add(every), trials: map[*tuner.Task]int{}}
}

func (p *progress) observe(r tuner.Result) {
	p.trials[r.Task] = r.New
	left := time.Until(p.ends).Round(time.Second)
	if time.Now().Before(p.nextLine) || left <= 0 {
		return
	}
	p.nextLine = time.Now().Add(p.every)
	total := 0
	for _, count := range p.trials {
		total += count
	}
	p.note("has tried %d configs; at most %v to go", total, left)
}
