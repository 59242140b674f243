// Package report draws what a store holds as one HTML page that needs no network.
package report

import (
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	style string
	//go:embed page.js
	script string

	english = message.NewPrinter(language.English)
)

// Source is what a report is made from.
type Source struct {
	Name     string
	Problems []paramstore.Problem
	// Trials is called once for each problem. Only a summary of its answer is kept.
	Trials func(parammap.Key) ([]paramstore.Trial, error)
}

type page struct {
	Name                    string
	Style                   template.CSS
	Script                  template.JS
	Sections                []*section
	Rows                    []*row
	Winners, Trials, Failed int
}

// Write writes the page. The same source gives the same bytes.
func Write(ctx context.Context, w io.Writer, source Source) error {
	p := page{Name: source.Name, Style: template.CSS(style), Script: template.JS(script)}
	sections := map[parammap.Key]*section{}
	for _, problem := range source.Problems {
		if err := ctx.Err(); err != nil {
			return err
		}
		trials, err := source.Trials(problem.Key)
		if err != nil {
			return err
		}
		key := problem.Key
		if key.Problem = ""; sections[key] == nil {
			sections[key] = &section{Key: key}
		}
		sections[key].add(problem, trials)
	}
	for _, key := range slices.SortedFunc(maps.Keys(sections), measuredFirst) {
		s := sections[key]
		if err := s.finish(); err != nil {
			return err
		}
		p.Sections, p.Rows = append(p.Sections, s), append(p.Rows, s.Rows...)
		p.Winners, p.Trials, p.Failed = p.Winners+s.Winners, p.Trials+s.Trials, p.Failed+s.Failed
	}
	layout, err := template.New("page").Funcs(template.FuncMap{"count": count, "plural": plural, "figure": figure}).Parse(pageText)
	if err != nil {
		return err
	}
	return layout.Execute(w, p)
}

func measuredFirst(a, b parammap.Key) int {
	switch {
	case a.Replayed == b.Replayed:
		return a.Compare(b)
	case a.Replayed:
		return 1
	}
	return -1
}

func count(n int) string { return english.Sprintf("%d", n) }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

// figure is a table cell that sorts by its exact value. 0 means unknown.
func figure(format string, v float64) template.HTML {
	if v == 0 {
		return `<td class="number" data-value="">–</td>`
	}
	return template.HTML(fmt.Sprintf(`<td class="number" data-value="%g">%s</td>`, v, english.Sprintf(format, v)))
}
