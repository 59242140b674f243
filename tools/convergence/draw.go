package main

import (
	"fmt"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
)

// One for each of the strategies. Colour-blind readers can tell them apart.
var colours = []color.RGBA{
	{R: 0x00, G: 0x72, B: 0xb2, A: 0xff},
	{R: 0xe6, G: 0x9f, B: 0x00, A: 0xff},
	{R: 0x00, G: 0x9e, B: 0x73, A: 0xff},
	{R: 0x88, G: 0x90, B: 0xa0, A: 0xff},
}

// draw plots a curve of scores for each of the strategies.
func draw(path string, curves [][]float64) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	p := plot.New()
	grid := plotter.NewGrid()
	grid.Horizontal.Color = color.Gray{Y: 0xd0}
	grid.Vertical.Color = grid.Horizontal.Color
	p.Add(grid)
	for i, curve := range curves {
		line := newLine(curve, colours[i])
		p.Add(line)
		p.Legend.Add(strategies[i], line)
	}

	p.X.Label.Text = "trials"
	p.X.Min = 0
	p.X.Tick.Marker = ticks(0, 25, 9)
	p.Y.Label.Text = "optimum time / best time so far"
	p.Y.Min, p.Y.Max = 0.7, 1.01
	p.Y.Tick.Marker = ticks(0.7, 0.05, 7)
	p.Legend.XOffs, p.Legend.YOffs = -10, 10
	p.Legend.Padding = 4
	return p.Save(520, 280, path)
}

func newLine(scores []float64, colour color.Color) *plotter.Line {
	line := &plotter.Line{}
	line.Color = colour
	line.Width = 2
	for i, score := range scores {
		line.XYs = append(line.XYs, plotter.XY{X: float64(i + 1), Y: score})
	}
	return line
}

func ticks(from, step float64, count int) plot.ConstantTicks {
	var marks plot.ConstantTicks
	for i := range count {
		value := from + float64(i)*step
		marks = append(marks, plot.Tick{Value: value, Label: fmt.Sprintf("%.3g", value)})
	}
	return marks
}
