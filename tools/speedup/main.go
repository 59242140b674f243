// Command speedup plots the table of a Markdown page whose header starts with "m": a line for each
// row, against the batch sizes in the header.
package main

import (
	"errors"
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
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: speedup PAGE.md PLOT.svg")
	}
	page, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	speedUps, err := findTable(string(page))
	if err != nil {
		log.Fatalf("%s: %v", os.Args[1], err)
	}
	if err := draw(speedUps, os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

type table struct {
	batchSizes []string
	rows       []series
}

// series is a row of the table. A point's X is its column, counted from 0.
type series struct {
	name   string
	points plotter.XYs
}

func findTable(page string) (table, error) {
	_, text, found := strings.Cut(page, "\n| m |")
	text, _, _ = strings.Cut(text, "\n\n")
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(text, "`", "")), "\n")
	const headerLines = 2 // the batch sizes, and the rule under them
	if !found || len(lines) <= headerLines {
		return table{}, errors.New("no table starts with m")
	}
	t := table{batchSizes: strings.Fields(strings.ReplaceAll(lines[0], "|", ""))}
	for _, line := range lines[headerLines:] {
		t.rows = append(t.rows, parseRow(line))
	}
	return t, nil
}

// parseRow leaves out a cell that is not a number, which is a batch size that was not measured.
func parseRow(line string) series {
	cells := strings.Split(strings.Trim(line, "|"), "|")
	row := series{name: strings.TrimSpace(cells[0])}
	for column, cell := range cells[1:] {
		if speedUp, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil {
			row.points = append(row.points, plotter.XY{X: float64(column), Y: speedUp})
		}
	}
	return row
}

func draw(t table, path string) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotutil.DefaultColors = plotutil.DarkColors
	p := plot.New()
	p.Add(plotter.NewGrid())
	p.NominalX(t.batchSizes...)
	p.X.Label.Text = "batch size m"
	p.Y.Label.Text = "speed-up over cuBLAS"
	p.Y.Min = 0
	p.Legend.Top = true

	var namesAndPoints []any
	for _, row := range t.rows {
		namesAndPoints = append(namesAndPoints, row.name, row.points)
	}
	if err := plotutil.AddLinePoints(p, namesAndPoints...); err != nil {
		return err
	}
	return p.Save(520, 300, path)
}
