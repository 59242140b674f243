package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/plot/plotter"

	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// influence is, by parameter, the share of the variance in trials' ranks that its value explains.
type influence struct {
	sums     map[string]float64 // over the problems
	problems int
}

const fewestTrials = 12

func (in *influence) add(trials []paramstore.Trial) {
	trials = slices.DeleteFunc(slices.Clone(trials), func(t paramstore.Trial) bool { return !works(t) })
	ranks, variation := centredRanks(trials)
	if len(trials) < fewestTrials || variation == 0 {
		return
	}
	if in.problems++; in.sums == nil {
		in.sums = map[string]float64{}
	}
	for name := range trials[0].Config {
		var sums, counts []float64
		place := map[any]int{}
		for i, t := range trials {
			value := t.Config[name]
			if _, isList := value.([]any); isList {
				value = rules.Spell(value)
			}
			if _, known := place[value]; !known {
				place[value], sums, counts = len(sums), append(sums, 0), append(counts, 0)
			}
			sums[place[value]] += ranks[i]
			counts[place[value]]++
		}
		if len(sums) == 1 || len(sums) == len(trials) {
			continue
		}
		unexplained := variation
		for i, sum := range sums {
			unexplained -= sum * sum / counts[i]
		}
		// Adjusted as R² is, or a parameter with many values would seem to matter by chance.
		in.sums[name] += 1 - unexplained/variation*float64(len(trials)-1)/float64(len(trials)-len(sums))
	}
}

// centredRanks sorts trials by time, and returns their ranks about 0 with the sum of their squares.
// Ties share a rank.
func centredRanks(trials []paramstore.Trial) (ranks []float64, variation float64) {
	slices.SortStableFunc(trials, func(a, b paramstore.Trial) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
	for from, to := 0, 0; from < len(trials); from = to {
		for to < len(trials) && trials[to].TimeUS == trials[from].TimeUS {
			to++
		}
		rank := float64(from+to-len(trials)) / 2
		ranks, variation = append(ranks, slices.Repeat([]float64{rank}, to-from)...), variation+float64(to-from)*rank*rank
	}
	return ranks, variation
}

func (in *influence) chart() chart {
	const mostBars, longestName = 12, 24
	c := chart{Title: "Which parameters mattered"}
	if len(in.sums) == 0 {
		c.Caption = fmt.Sprintf("This needs a problem with %d or more trials of different times.", fewestTrials)
		return c
	}
	names := slices.SortedFunc(maps.Keys(in.sums), func(a, b string) int { return cmp.Or(cmp.Compare(in.sums[b], in.sums[a]), strings.Compare(a, b)) })
	c.Caption = fmt.Sprintf("How much of the ranking of the configs tried each parameter explains by itself, from %s.", plural(in.problems, "problem"))
	if len(names) > mostBars {
		c.Caption += fmt.Sprintf(" The top %d of %d are drawn.", mostBars, len(names))
	}

	names = names[:min(len(names), mostBars)]
	slices.Reverse(names)
	bars := &plotter.BarChart{Horizontal: true, Width: 11, Color: palette[0].solid()}
	for i, name := range names {
		bars.Values = append(bars.Values, max(100*in.sums[name]/float64(in.problems), 0))
		if letters := []rune(name); len(letters) > longestName {
			names[i] = string(letters[:longestName-1]) + "…"
		}
	}
	c.plot = newPlot("variance in rank explained", "")
	c.plot.Add(bars)
	c.plot.NominalY(names...)
	c.plot.Y.Min, c.plot.Y.Max, c.plot.X.Max = -0.5, float64(len(names))-0.5, max(c.plot.X.Max, 10)
	c.plot.Y.Tick.Label.Color = ink.solid()
	linear(&c.plot.X, "%")
	return c
}
