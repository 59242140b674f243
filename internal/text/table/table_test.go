package table

import (
	"io"
	"math"
	"strings"
	"testing"
)

func TestCellsStayText(t *testing.T) {
	rows := Table{{"name", "µs"}}
	rows.Add("=1+1", "-2.5")
	rows.Add("<b>a|b</b>", "1")
	rows.Add("two\nlines,\t\"x\"", "")
	for format, c := range map[string]struct {
		write func(io.Writer) error
		want  string
	}{
		"text":     {rows.Text, "name            µs\n=1+1            -2.5\n<b>a|b</b>      1\ntwo lines, \"x\"  \n"},
		"markdown": {rows.Markdown, "| name | µs |\n| --- | --- |\n| =1+1 | -2.5 |\n| \\<b>a\\|b\\</b> | 1 |\n| two lines, \"x\" |  |\n"},
		"csv":      {rows.CSV, "name,µs\n'=1+1,-2.5\n<b>a|b</b>,1\n\"two\nlines,\t\"\"x\"\"\",\n"},
	} {
		var got strings.Builder
		if err := c.write(&got); err != nil || got.String() != c.want {
			t.Errorf("%s is\n%q, not\n%q (error %v)", format, got.String(), c.want, err)
		}
	}
}

func TestFigure(t *testing.T) {
	for v, want := range map[float64]string{1.26: "1.3x", 0: "-", math.Inf(1): "-", math.NaN(): "-"} {
		if got := Figure("%.1fx", v); got != want {
			t.Errorf("%g is %q, not %q", v, got, want)
		}
	}
}

func TestCSV_GuardsAFormulaAfterBlanks(t *testing.T) {
	for cell, want := range map[string]string{
		"  =1+1": "'  =1+1", "\u00a0@x": "'\u00a0@x", "\r+x": "' +x", "\x00\u200b-x": "' \u200b-x", "＝1": "'＝1",
		"a=1": "a=1", "-1": "-1", "a\x1b[2J": "a [2J",
	} {
		var got strings.Builder
		if err := (Table{{cell}}).CSV(&got); err != nil || got.String() != want+"\n" {
			t.Errorf("%q is %q, not %q (error %v)", cell, got.String(), want, err)
		}
	}
}
