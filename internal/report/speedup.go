package report

import (
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/plot/plotter"
)

// speedUp compares winners with cuBLAS or, where none was timed beside it, with the default config.
func (s *section) speedUp() chart {
	rival, speedUp := "cuBLAS", (*row).OverCublas
	known := func(r *row) bool { return speedUp(r) > 0 }
	if !slices.ContainsFunc(s.Rows, known) {
		rival, speedUp = "the default config", (*row).OverDefault
	}
	if !slices.ContainsFunc(s.Rows, known) {
		return chart{Title: "Speed-up", Caption: "No winner was timed beside cuBLAS or a default config."}
	}
	c := chart{Title: "Speed-up over " + rival}
	rows := where(s.Rows, func(r *row) bool { return known(r) && r.batch() > 0 })
	if len(rows) == 0 {
		c.Caption = fmt.Sprintf("%.2f× in total. These problems have no batch size, m, to draw it by.", total(where(s.Rows, known), speedUp))
		return c
	}

	c.plot, c.Legend = newPlot("batch size (m)", ""), s.legend(rows)
	for _, r := range some(rows, mostDots) {
		c.plot.Add(dots(plotter.XYs{{X: r.batch(), Y: speedUp(r)}}, palette[r.series].at(150), 2))
	}
	for i := range s.series {
		totals := byBatch(where(rows, func(r *row) bool { return r.series == i }), speedUp)
		if c.plot.Add(line(totals, palette[i].solid(), 1.3)); s.byVariant {
			c.plot.Add(dots(totals, palette[i].solid(), 3))
		}
	}
	c.Caption = "A line is the total of the shapes tuned at each batch size, weighted by their counts. Small dots are single shapes."
	if !s.byVariant {
		totals := byBatch(rows, speedUp)
		c.plot.Add(line(totals, ink.solid(), 2.2), dots(totals, ink.solid(), 3))
		c.Legend = append(c.Legend, legendKey{"total", ink})
		first, last := totals[0], totals[len(totals)-1]
		if c.Caption = fmt.Sprintf("Weighted by each shape's count, the total is %.2f× at m = %.0f", first.Y, first.X); len(totals) > 1 {
			c.Caption += fmt.Sprintf(" and %.2f× at m = %.0f", last.Y, last.X)
		}
		c.Caption += "."
	}
	logarithmic(&c.plot.X, 1.25, 2, 1)
	c.plot.Add(line(plotter.XYs{{X: c.plot.X.Min, Y: 1}, {X: c.plot.X.Max, Y: 1}}, grey.solid(), 0.8, 3, 3))
	c.plot.Y.Min = 0
	linear(&c.plot.Y, "×")
	return c
}

// total is the speed-up of running every row as often as the model does.
func total(rows []*row, speedUp func(*row) float64) float64 {
	var ours, theirs float64
	for _, r := range rows {
		us := float64(max(r.Count, 1)) * r.Won.TimeUS
		ours, theirs = ours+us, theirs+us*speedUp(r)
	}
	return theirs / ours
}

func byBatch(rows []*row, speedUp func(*row) float64) (totals plotter.XYs) {
	batches := map[float64][]*row{}
	for _, r := range rows {
		batches[r.batch()] = append(batches[r.batch()], r)
	}
	for _, m := range slices.Sorted(maps.Keys(batches)) {
		totals = append(totals, plotter.XY{X: m, Y: total(batches[m], speedUp)})
	}
	return totals
}
