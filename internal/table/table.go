// Package table prints rows of text as aligned columns, Markdown or CSV. Cells stay text in each.
package table

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Table is a header and rows of the same length.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// Figure formats a measurement, or gives a dash for one that is absent.
func Figure(format string, v float64) string {
	if !(v > 0) || v > 1e300 {
		return "-"
	}
	return fmt.Sprintf(format, v)
}

func oneLine(cell string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, cell)
}

// Text writes aligned columns.
func (t Table) Text(w io.Writer) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range t {
		fmt.Fprintln(aligned, strings.Join(apply(row, oneLine), "\t"))
	}
	return aligned.Flush()
}

var markup = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "&", `\&`, "*", `\*`, "`", "\\`", "[", `\[`)

// Markdown writes a pipe table.
func (t Table) Markdown(w io.Writer) error {
	var text strings.Builder
	for i, row := range t {
		text.WriteString("| " + strings.Join(apply(apply(row, oneLine), markup.Replace), " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("| --- ", len(row)) + "|\n")
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// CSV writes comma-separated values. A cell that a spreadsheet would run as a formula gets a
// leading apostrophe.
func (t Table) CSV(w io.Writer) error {
	rows := make([][]string, len(t))
	for i, row := range t {
		rows[i] = apply(row, func(cell string) string {
			if _, err := strconv.ParseFloat(cell, 64); err != nil && strings.IndexAny(cell, "=+-@\t\r") == 0 {
				return "'" + cell
			}
			return cell
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func apply(row []string, f func(string) string) []string {
	row = slices.Clone(row)
	for i := range row {
		row[i] = f(row[i])
	}
	return row
}
