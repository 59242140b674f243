package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// total is a model in one format on one card. The page adds up its layers at each batch size.
type total struct {
	Card      int    `json:"card"`
	Model     string `json:"model"`
	Format    string `json:"format"`
	BatchName string `json:"batchName"`
	Layers    int    `json:"layers"`              // of the whole model
	IsProgram bool   `json:"isProgram,omitempty"` // its layers are a program's recorded launches
}

// layer is a problem's part in a total.
type layer struct {
	Total int     `json:"total"`
	Name  string  `json:"name"`
	Count int64   `json:"count"`
	Batch float64 `json:"batch"`
	Whole whole   `json:"whole"`
}

// member is a problem as one model uses it.
type member struct {
	*problem
	use   paramstore.Use
	whole whole
}

// addTotals groups the problems as `tuna bench` does, one model and one card at a time.
func (d *data) addTotals(source Source) {
	usesOf := useFinder(source)
	wholes := wholesOf(source, usesOf)
	type onCard struct {
		model paramstore.Model
		card  int
	}
	var order []onCard
	members := map[onCard][]member{}
	for _, p := range d.Problems {
		for _, use := range usesOf(p.stored) {
			key := onCard{model: use.Model, card: p.Card}
			if members[key] == nil {
				order = append(order, key)
			}
			members[key] = append(members[key], member{problem: p, use: use, whole: wholes[problemInModel{key: p.stored.Key, use: use}]})
		}
	}
	slices.SortStableFunc(order, func(a, b onCard) int {
		return cmp.Or(cmp.Compare(a.card, b.card), cmp.Compare(b.model.Layers, a.model.Layers), cmp.Compare(a.model.Name, b.model.Name))
	})
	hashesByName := map[string][]string{}
	for _, key := range order {
		name := key.model.Name
		hashes := hashesByName[name]
		if namesakes := placeIn(&hashes, key.model.Hash); namesakes > 0 {
			name = fmt.Sprintf("%s (%d)", name, namesakes+1)
		}
		hashesByName[key.model.Name] = hashes
		d.addModel(total{Card: key.card, Model: name, Layers: key.model.Layers}, members[key])
	}
}

// addModel adds a total for each format of a model.
func (d *data) addModel(model total, members []member) {
	var formats []total
	for _, group := range rules.Totals(partsOf(members)) {
		format, kernel := model, members[group.Members[0]].stored.Rules
		format.IsProgram = rules.IsRecorded(members[group.Members[0]].stored.Key.Kernel)
		if len(kernel.Dimensions) > 0 && !format.IsProgram {
			format.BatchName = kernel.Dimensions[0].Name
		}
		batch, _ := expr.Float(group.Common[format.BatchName])
		delete(group.Common, format.BatchName)
		format.Format = strings.TrimPrefix(strings.Join(rules.Pairs(group.Common, kernel.Keys()), " "), "format=")
		place := len(d.Totals) + placeIn(&formats, format)
		for _, i := range group.Members {
			m := members[i]
			m.Layers = append(m.Layers, layer{Total: place, Name: m.use.Layer, Count: max(m.use.Count, 1), Batch: batch, Whole: m.whole})
		}
	}
	d.Totals = append(d.Totals, formats...)
}

// useFinder returns a function that gives the models that run a problem, of which there is at least one.
func useFinder(source Source) func(paramstore.Problem) []paramstore.Use {
	if source.Shapes != nil {
		uses := map[[2]string][]paramstore.Use{}
		model := source.Shapes.Model()
		for _, job := range source.Shapes.Jobs {
			key := [2]string{job.Kernel.Name, job.Problem.String()}
			uses[key] = append(uses[key], paramstore.Use{Model: model, Layer: job.Name, Count: job.Count})
		}
		return func(p paramstore.Problem) []paramstore.Use { return uses[[2]string{p.Key.Kernel, p.Key.Problem}] }
	}
	builtin := sync.OnceValue(func() *builtinModels { return findBuiltinModels(source.All) })
	return func(p paramstore.Problem) []paramstore.Use {
		if len(p.Uses) > 0 {
			return p.Uses
		}
		if uses := builtin().likely(p); uses != nil {
			return uses
		}
		return []paramstore.Use{{Model: alone(p), Layer: p.Name, Count: p.Count}}
	}
}

// alone makes a model of one layer, since adding it to others that only happen to be stored would mean nothing.
func alone(p paramstore.Problem) paramstore.Model {
	words := []string{p.Key.Kernel}
	for i, d := range p.Rules.Dimensions {
		if i > 0 {
			words = append(words, d.Name+"="+rules.Spell(p.Values[d.Name]))
		}
	}
	return paramstore.Model{Name: strings.Join(words, " "), Layers: 1}
}
