package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"gonum.org/v1/plot/plotter"
)

func TestFindTable(t *testing.T) {
	got, err := findTable("Words.\n\n| m | 1 | 16 |\n| --- | --- | --- |\n| `fp4` | 3.5 | 3 |\n| int8 | – | 1.5 |\n\nMore.\n")
	if err != nil {
		t.Fatal(err)
	}
	want := table{batchSizes: []string{"1", "16"}, rows: []series{
		{name: "fp4", points: plotter.XYs{{X: 0, Y: 3.5}, {X: 1, Y: 3}}},
		{name: "int8", points: plotter.XYs{{X: 1, Y: 1.5}}},
	}}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(table{}, series{})); diff != "" {
		t.Error(diff)
	}
	if _, err := findTable("Only words.\n"); err == nil {
		t.Error("no error for a page with no table")
	}
}
