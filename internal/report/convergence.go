package report

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/tuna-autotuner/tuna/internal/stats"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// step is a trial, counted from 1, that was faster than all before it.
type step struct {
	trial int
	share float64 // its speed, in percent of the fastest trial's
}

func works(t paramstore.Trial) bool { return t.Failure == "" && t.TimeUS > 0 }

func progress(trials []paramstore.Trial) (steps []step) {
	for i, t := range trials {
		if works(t) && (len(steps) == 0 || t.TimeUS < trials[steps[len(steps)-1].trial-1].TimeUS) {
			steps = append(steps, step{trial: i + 1})
		}
	}
	for i, s := range steps {
		steps[i].share = 100 * (trials[steps[len(steps)-1].trial-1].TimeUS / trials[s.trial-1].TimeUS)
	}
	return steps
}

func (s *section) convergence() chart {
	const mostLines, nearly = 48, 98
	c := chart{Title: "Convergence"}
	rows := where(s.Rows, func(r *row) bool { return len(r.progress) > 0 })
	if len(rows) == 0 {
		c.Caption = "No trial with a time is stored."
		return c
	}
	var needed []float64
	for _, r := range rows {
		needed = append(needed, float64(r.progress[slices.IndexFunc(r.progress, func(s step) bool { return s.share >= nearly })].trial))
	}
	c.Caption = fmt.Sprintf("Half of the problems were within 2%% of their fastest time by trial %.0f, and all of them by trial %.0f.", math.Ceil(stats.Median(needed)), slices.Max(needed))
	if len(rows) == 1 {
		c.Caption = fmt.Sprintf("The search was within 2%% of its fastest time by trial %.0f.", needed[0])
	} else if len(rows) > mostLines {
		c.Caption += fmt.Sprintf(" %d of %s are drawn.", mostLines, plural(len(rows), "problem"))
	}

	rows = some(rows, mostLines)
	c.plot, c.Legend = newPlot("trials", "best so far, as a share of the final speed"), s.legend(rows)
	for _, r := range rows {
		var xys plotter.XYs
		for _, s := range append(slices.Clip(r.progress), step{r.Trials, 100}) {
			xys = append(xys, plotter.XY{X: float64(s.trial), Y: s.share})
		}
		stairs := line(xys, palette[r.series].at(uint8(255-3*len(rows))), 1.2)
		stairs.StepStyle = plotter.PostStep
		c.plot.Add(stairs, dots(xys[len(xys)-1:], palette[r.series].solid(), 2))
	}
	c.plot.X.Min, c.plot.X.Max, c.plot.Y.Min = 1, max(c.plot.X.Max, 10), min(c.plot.Y.Min, 90)
	logarithmic(&c.plot.X, 1.03, 10, 1, 2, 5)
	linear(&c.plot.Y, "%")
	return c
}
