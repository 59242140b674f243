// Package report writes what a store holds as one HTML page that needs no network.
//
// This package works out all that is known of each problem. The page's script adds up those that match its filter.
package report

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"io"
	"io/fs"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	style string
	//go:embed script/*.js
	scripts embed.FS
)

// Source is what a report is made from.
type Source struct {
	Name     string
	Problems []paramstore.Problem
	// Trials is called once for each problem. Only a summary of its answer is kept.
	Trials func(parammap.Key) ([]paramstore.Trial, error)

	Filter string               // the flags that chose Problems
	Shapes *shapes.File         // that chose them, or nil
	All    []paramstore.Problem // of the store, so that a card's roof and a layer's share do not depend on the choice
}

// data is what the page's script is given. Its lists refer to each other by index.
type data struct {
	Cards    []string   `json:"cards"`
	Roofs    []*roof    `json:"roofs"`
	Totals   []total    `json:"totals"`
	Causes   []cause    `json:"causes"`
	Problems []*problem `json:"problems"`
}

// Write writes the page. The same source gives the same bytes.
func Write(ctx context.Context, w io.Writer, source Source) error {
	d, err := gather(ctx, source)
	if err != nil {
		return err
	}
	script, err := joinScripts()
	if err != nil {
		return err
	}
	layout, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	return layout.Execute(w, map[string]any{
		"Name":   source.Name,
		"Filter": source.Filter,
		"Style":  template.CSS(style),
		"Script": template.JS(script),
		"Data":   d,
	})
}

// IsPage reports whether a file is one that Write wrote.
func IsPage(data []byte) bool { return bytes.Contains(data, []byte("<title>tuna report: ")) }

func gather(ctx context.Context, source Source) (*data, error) {
	d := &data{Causes: []cause{}, Roofs: []*roof{}}
	ordered := withRules(source.Problems)
	slices.SortStableFunc(ordered, compareProblems)
	for _, stored := range ordered {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		trials, err := source.Trials(stored.Key)
		if err != nil {
			return nil, err
		}
		p := describe(stored, trials)
		p.Card = placeIn(&d.Cards, cardLabel(stored.Key))
		d.addFailures(p, trials)
		d.Problems = append(d.Problems, p)
	}
	d.addRoofs(slices.Concat(source.All, source.Problems))
	d.addTotals(source)
	return d, nil
}

func joinScripts() ([]byte, error) {
	names, _ := fs.Glob(scripts, "script/*.js") // the pattern is sound
	var joined []byte
	for _, name := range names {
		text, err := scripts.ReadFile(name)
		if err != nil {
			return nil, err
		}
		joined = append(joined, text...)
	}
	return joined, nil
}

// placeIn returns an item's index in a list, to which it adds the item if that is new.
func placeIn[T comparable](list *[]T, item T) int {
	if i := slices.Index(*list, item); i >= 0 {
		return i
	}
	*list = append(*list, item)
	return len(*list) - 1
}

// where returns a new list of the items to keep.
func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
