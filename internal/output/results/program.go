package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/table"
	"github.com/tuna-autotuner/tuna/tuner"
)

// programTable shows a program's launches by their share of its kernels' time, and what each and all of them gain.
func programTable(outcomes []tuner.Result) table.Table {
	spent := func(r tuner.Result) float64 { return float64(r.Task.About.Count) * ownUS(r) }
	outcomes = slices.Clone(outcomes)
	slices.SortStableFunc(outcomes, func(a, b tuner.Result) int { return cmp.Compare(spent(b), spent(a)) })
	var ownTotal, tunedTotal float64
	for _, r := range outcomes {
		ownTotal += spent(r)
		tunedTotal += float64(r.Task.About.Count) * appliedUS(r)
	}
	t := table.Table{{"kernel", "sizes, rounded up", "launches", "share", "own µs", "tuned µs", "gain", "trials", "config"}}
	for _, r := range outcomes {
		t.Add(r.Task.About.Name, tellingSizes(r, outcomes), fmt.Sprint(r.Task.About.Count), table.Figure("%.1f%%", 100*spent(r)/ownTotal),
			table.Figure("%.1f", ownUS(r)), table.Figure("%.1f", appliedUS(r)), speedup(ownUS(r), appliedUS(r)), fmt.Sprint(r.Trials), appliedConfig(r))
	}
	t.Add("all of these", "", "", "", table.Figure("%.1f", ownTotal), table.Figure("%.1f", tunedTotal), speedup(ownTotal, tunedTotal), "", "")
	return t
}

// ownUS is a launch's time without tuna, or 0 if that is not known.
func ownUS(r tuner.Result) float64 {
	if r.Winner == nil {
		return 0
	}
	return r.Winner.DefaultUS
}

// appliedUS is its time under `tuna run`, where the time without is known.
func appliedUS(r tuner.Result) float64 {
	if ownUS(r) == 0 {
		return 0
	}
	return r.Winner.TimeUS
}

func appliedConfig(r tuner.Result) string {
	switch {
	case r.Winner == nil:
		return "left as it is"
	case r.Winner.Provisional():
		return "left as it is until its finals"
	case isWidened(r):
		return r.Winner.Config.String() + " (not in its author's list)"
	}
	return r.Winner.Config.String()
}

func isWidened(r tuner.Result) bool {
	return r.Winner != nil && r.Task.Recorded() != nil && !tuning.IsListed(r.Task, r.Winner.Config)
}

// tellingSizes returns a launch's first tensor's size, and the sizes in which its kernel's other launches differ from it.
func tellingSizes(r tuner.Result, all []tuner.Result) string {
	const always = "elements"
	shown := rules.Values{}
	for name, size := range r.Task.About.Values {
		differs := func(other tuner.Result) bool {
			return other.Task.About.Name == r.Task.About.Name && other.Task.About.Values[name] != size
		}
		if name == always || slices.ContainsFunc(all, differs) {
			shown[name] = size
		}
	}
	return strings.Join(rules.Pairs(shown, []string{always}), " ")
}
