// Command speedup plots the table of a Markdown page whose header starts with "m": a line for each
// row, against the batch sizes in the header.
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: speedup PAGE.md PLOT.svg")
	}
	if err := draw(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func draw(page, path string) error {
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	_, table, found := strings.Cut(string(text), "\n| m |")
	if !found {
		return fmt.Errorf("%s has no table that starts with m", page)
	}
	table, _, _ = strings.Cut(table, "\n\n")
	rows := strings.Split(strings.ReplaceAll(table, "`", ""), "\n")

	var lines []any
	for _, row := range rows[2:] {
		cells := strings.Split(strings.Trim(row, "|"), "|")
		var points plotter.XYs
		for i, cell := range cells[1:] {
			if y, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil {
				points = append(points, plotter.XY{X: float64(i), Y: y})
			}
		}
		lines = append(lines, strings.TrimSpace(cells[0]), points)
	}
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotutil.DefaultColors = plotutil.DarkColors
	p := plot.New()
	p.Add(plotter.NewGrid())
	p.NominalX(strings.Fields(strings.ReplaceAll(rows[0], "|", ""))...)
	p.X.Label.Text, p.Y.Label.Text, p.Y.Min, p.Legend.Top = "batch size m", "speed-up over cuBLAS fp16", 0, true
	if err := plotutil.AddLinePoints(p, lines...); err != nil {
		return err
	}
	return p.Save(520, 300, path)
}
