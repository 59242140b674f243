package report

import (
	"fmt"
	"html/template"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// chart is a plot with its words. With no plot, the caption says why.
type chart struct {
	Title, Caption string
	Legend         []legendKey
	SVG            template.HTML

	plot *plot.Plot
}

// A legend is HTML, not part of the plot, so that long names wrap.
type legendKey struct {
	Label  string
	Colour colour
}

// colour is 0xRRGGBB.
type colour uint32

func (c colour) String() string { return fmt.Sprintf("#%06x", uint32(c)) }
func (c colour) at(alpha uint8) color.Color {
	return color.NRGBA{uint8(c >> 16), uint8(c >> 8), uint8(c), alpha}
}
func (c colour) solid() color.Color { return c.at(255) }

const ink, grey, faint colour = 0x1c2430, 0x667085, 0xe6e9ee

// The first six are from Okabe and Ito's palette, which colour-blind readers can tell apart.
var palette = []colour{0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0xd55e00, 0x56b4e9, 0x7a5195, 0x98a2b3}

// mostDots is how many problems a chart shows singly.
const mostDots = 400

func newPlot(x, y string) *plot.Plot {
	p, sans := plot.New(), font.Font{Typeface: "Liberation", Variant: "Sans", Size: 9.5}
	p.X.Label.Text, p.Y.Label.Text = x, y
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Label.TextStyle.Color, axis.Label.Padding = sans, grey.solid(), 5
		axis.Tick.Label.Font, axis.Tick.Label.Color, axis.Tick.Length = sans, grey.solid(), 4
		axis.Color, axis.Tick.Color = color.Transparent, color.Transparent
	}
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = faint.solid(), faint.solid()
	grid.Horizontal.Width, grid.Vertical.Width = 0.6, 0.6
	p.Add(grid)
	return p
}

func line(xys plotter.XYs, c color.Color, width vg.Length, dashes ...vg.Length) *plotter.Line {
	return &plotter.Line{XYs: xys, LineStyle: draw.LineStyle{Color: c, Width: width, Dashes: dashes}}
}

func dots(xys plotter.XYs, c color.Color, radius vg.Length) *plotter.Scatter {
	return &plotter.Scatter{XYs: xys, GlyphStyle: draw.GlyphStyle{Color: c, Radius: radius, Shape: draw.CircleGlyph{}}}
}

// logarithmic widens an axis's range by a factor, and marks it at round multiples of powers of base.
func logarithmic(axis *plot.Axis, margin, base float64, multiples ...float64) {
	axis.Scale, axis.Min, axis.Max = plot.LogScale{}, axis.Min/margin, axis.Max*margin
	var values []float64
	for power := math.Floor(math.Log(axis.Min) / math.Log(base)); math.Pow(base, power) <= axis.Max; power++ {
		for _, multiple := range multiples {
			if v := multiple * math.Pow(base, power); axis.Min <= v && v <= axis.Max {
				values = append(values, v)
			}
		}
	}
	var ticks plot.ConstantTicks
	for run := range slices.Chunk(values, 1+len(values)/13) {
		label, _ := strconv.ParseFloat(strconv.FormatFloat(run[0], 'g', 9, 64), 64)
		ticks = append(ticks, plot.Tick{Value: run[0], Label: strconv.FormatFloat(label, 'f', -1, 64)})
	}
	axis.Tick.Marker = ticks
}

// linear gives an axis round ends, and marks it with a unit.
func linear(axis *plot.Axis, unit string) {
	span := axis.Max - axis.Min
	step := math.Pow(10, math.Floor(math.Log10(span/6)))
	for _, factor := range []float64{2, 2.5, 2} {
		if span/step > 6 {
			step *= factor
		}
	}
	first, last := math.Floor(axis.Min/step), math.Ceil(axis.Max/step)
	var ticks plot.ConstantTicks
	for i := first; i <= last; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: fmt.Sprintf("%.6g%s", i*step, unit)})
	}
	axis.Min, axis.Max, axis.Tick.Marker = first*step, last*step, ticks
}

func (c *chart) render() error {
	if c.plot == nil {
		return nil
	}
	canvas := vgsvg.New(420, 230)
	c.plot.Draw(draw.Crop(draw.New(canvas), 2, -6, 2, -8))
	var text strings.Builder
	if _, err := canvas.WriteTo(&text); err != nil {
		return err
	}
	_, svg, _ := strings.Cut(text.String(), "<svg") // the XML prolog has no place in a page
	c.SVG = template.HTML("<svg" + svg)             // vgsvg escapes labels
	return nil
}
