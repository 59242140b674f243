package main

import (
	"fmt"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
)

var colours = []color.RGBA{{0x00, 0x72, 0xb2, 255}, {0xe6, 0x9f, 0x00, 255}, {0x00, 0x9e, 0x73, 255}, {0x88, 0x90, 0xa0, 255}}

// draw plots a curve for each of the strategies.
func draw(path string, curves [][]float64) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	p, grid := plot.New(), plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{0xd0}, color.Gray{0xd0}
	p.Add(grid)
	for i, curve := range curves {
		line := &plotter.Line{}
		line.Color, line.Width = colours[i], 2
		for trial, share := range curve {
			line.XYs = append(line.XYs, plotter.XY{X: float64(trial + 1), Y: share})
		}
		p.Add(line)
		p.Legend.Add(strategies[i], line)
	}
	p.X.Label.Text, p.X.Min, p.X.Tick.Marker = "trials", 0, ticks(0, 25, 9)
	p.Y.Label.Text, p.Y.Min, p.Y.Max, p.Y.Tick.Marker = "optimum time / best time so far", 0.7, 1.01, ticks(0.7, 0.05, 7)
	p.Legend.XOffs, p.Legend.YOffs, p.Legend.Padding = -10, 10, 4
	return p.Save(520, 280, path)
}

func ticks(from, step float64, count int) (marks plot.ConstantTicks) {
	for i := range count {
		value := from + float64(i)*step
		marks = append(marks, plot.Tick{Value: value, Label: fmt.Sprintf("%.3g", value)})
	}
	return marks
}
