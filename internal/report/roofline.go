package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/tuna-autotuner/tuna/internal/stats"
)

// roof is the most that a card can do, in TB/s and TFLOP/s.
type roof struct{ bandwidth, arithmetic float64 }

func (r roof) at(intensity float64) float64 { return min(r.bandwidth*intensity, r.arithmetic) }

func tera(amount, us float64) float64 { return amount / us / 1e6 }

// findRoof takes the bandwidth from the card. A card does not report its arithmetic rate, which
// depends on the number type too. So that is the best rate measured, and only if cuBLAS ran on a
// problem where memory was far from being the limit: otherwise a slow kernel would be its own roof.
func findRoof(rows []*row) roof {
	found := roof{rows[0].GPU.PeakGBs / 1000, math.Inf(1)}
	rate := func(r *row) float64 { return tera(r.Flops, min(r.Won.TimeUS, cmp.Or(r.Won.CublasUS, math.Inf(1)))) }
	if slices.ContainsFunc(rows, func(r *row) bool { return r.Won.CublasUS > 0 && 4*rate(r) < found.at(r.Flops/r.Bytes) }) {
		found.arithmetic = rate(slices.MaxFunc(rows, func(a, b *row) int { return cmp.Compare(rate(a), rate(b)) }))
	}
	return found
}

// roofline also gives each row its share of the roof.
func (s *section) roofline() chart {
	c := chart{Title: "Distance from the roofline"}
	rows := where(s.Rows, func(r *row) bool { return r.Won.TimeUS > 0 && r.Bytes > 0 && r.GPU.PeakGBs > 0 })
	if len(rows) == 0 {
		c.Caption = "This needs a winner, the card's memory bandwidth, and the work that the kernel's manifest states."
		return c
	}
	limit := findRoof(rows)
	var shares []float64
	for _, r := range rows {
		r.RoofShare = 100 * max(tera(r.Bytes, r.Won.TimeUS)/limit.bandwidth, tera(r.Flops, r.Won.TimeUS)/limit.arithmetic)
		shares = append(shares, r.RoofShare)
	}
	c.Caption = fmt.Sprintf("The median winner reaches %.0f%% of the roof: the card's peak of %.3g TB/s", stats.Median(shares), limit.bandwidth)
	if !math.IsInf(limit.arithmetic, 1) {
		c.Caption += fmt.Sprintf(", then %.4g TFLOP/s, the most that cuBLAS or a winner reached", limit.arithmetic)
	}
	c.Caption += "."
	if rows = where(rows, func(r *row) bool { return r.Flops > 0 }); len(rows) == 0 {
		return c
	}

	c.plot, c.Legend = newPlot("FLOP per byte", "TFLOP/s"), append(s.legend(rows), legendKey{"roof (dashed: half of it)", ink})
	for _, r := range some(rows, mostDots) {
		c.plot.Add(dots(plotter.XYs{{X: r.Flops / r.Bytes, Y: tera(r.Flops, r.Won.TimeUS)}}, palette[r.series].at(210), 2.8))
	}
	x := &c.plot.X
	logarithmic(x, 1.6, 10, 1, 3)
	var whole, half plotter.XYs
	for _, intensity := range []float64{x.Min, min(max(limit.arithmetic/limit.bandwidth, x.Min), x.Max), x.Max} {
		whole, half = append(whole, plotter.XY{X: intensity, Y: limit.at(intensity)}), append(half, plotter.XY{X: intensity, Y: limit.at(intensity) / 2})
	}
	c.plot.Add(line(whole, ink.solid(), 1.3), line(half, grey.solid(), 0.8, 3, 3))
	logarithmic(&c.plot.Y, 1.2, 10, 1, 3)
	return c
}
