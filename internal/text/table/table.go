// Package table prints rows of text as aligned columns, Markdown or CSV. Cells stay text in each.
package table

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// Table is a header and rows of the same length.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// Figure formats a measurement, or gives a dash for one that is absent.
func Figure(format string, v float64) string {
	if !(v > 0) || math.IsInf(v, 1) { // a ratio with an absent time is NaN or infinite
		return "-"
	}
	return fmt.Sprintf(format, v)
}

// Text writes aligned columns.
func (t Table) Text(w io.Writer) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range t {
		fmt.Fprintln(aligned, strings.Join(apply(row, printable.Line), "\t"))
	}
	return aligned.Flush()
}

var markup = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "&", `\&`, "*", `\*`, "`", "\\`", "[", `\[`)

// Markdown writes a pipe table.
func (t Table) Markdown(w io.Writer) error {
	var text strings.Builder
	for i, row := range t {
		cells := apply(apply(row, printable.Line), markup.Replace)
		text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("| --- ", len(row)) + "|\n")
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// CSV writes comma-separated values. A cell that a spreadsheet would run as a formula gets a
// leading apostrophe. Control characters other than line breaks and tabs become spaces.
func (t Table) CSV(w io.Writer) error {
	rows := make([][]string, len(t))
	for i, row := range t {
		rows[i] = CSVCells(row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// CSVCells returns a row as a reader of the CSV finds it.
func CSVCells(row []string) []string { return apply(apply(row, printable.Text), guardFormula) }

func guardFormula(cell string) string {
	if _, err := strconv.ParseFloat(cell, 64); err == nil {
		return cell // a sign does not make a number a formula
	}
	// A spreadsheet may trim a cell before it looks, and some take the full-width signs too.
	visible := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if strings.IndexAny(visible, "=+-@＝＋－＠") == 0 || strings.HasPrefix(cell, "\t") {
		return "'" + cell
	}
	return cell
}

func apply(row []string, f func(string) string) []string {
	row = slices.Clone(row)
	for i := range row {
		row[i] = f(row[i])
	}
	return row
}
