package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// section is one kernel on one kind of card. No chart mixes sections.
type section struct {
	Key                     parammap.Key // with no problem
	Rows                    []*row
	Winners, Trials, Failed int
	Stale                   int
	Charts                  []chart
	Causes                  []cause

	series    []string
	byVariant bool // the series are variants, not shapes
	influence influence
}

func (s *section) add(p paramstore.Problem, trials []paramstore.Trial) {
	r := &row{Problem: p, progress: progress(trials)}
	if p.Winner != nil {
		r.Won = *p.Winner
		s.Winners++
	}
	if p.Stale() {
		s.Stale++
	}
	r.Trials = len(trials)
	s.Rows, s.Trials = append(s.Rows, r), s.Trials+len(trials)
	s.influence.add(trials)
	s.addFailures(r, trials)
}

func (s *section) finish() error {
	// A problem of a shapes file that has not been tuned yet comes without its kernel's rules.
	if i := slices.IndexFunc(s.Rows, func(r *row) bool { return r.Rules != nil }); i >= 0 {
		for _, r := range s.Rows {
			r.Rules = cmp.Or(r.Rules, s.Rows[i].Rules)
		}
	}
	slices.SortStableFunc(s.Rows, func(a, b *row) int {
		return cmp.Or(cmp.Compare(a.variant(), b.variant()), cmp.Compare(a.batch(), b.batch()), cmp.Compare(a.Name, b.Name), bySize(a, b))
	})
	slices.SortStableFunc(s.Causes, func(a, b cause) int { return cmp.Compare(b.Count, a.Count) })
	s.chooseSeries()
	s.Charts = []chart{s.speedUp(), s.roofline(), s.convergence(), s.influence.chart()}
	for i := range s.Charts {
		if err := s.Charts[i].render(); err != nil {
			return err
		}
	}
	return nil
}

func bySize(a, b *row) int {
	for _, name := range slices.Sorted(maps.Keys(a.Values)) {
		x, _ := expr.Float(a.Values[name])
		if y, _ := expr.Float(b.Values[name]); x != y {
			return cmp.Compare(x, y)
		}
	}
	return 0
}

// chooseSeries gives each variant a colour or, if there is only one, each shape. Those that the
// palette has no room for share its last.
func (s *section) chooseSeries() {
	label := (*row).shape
	if s.byVariant = s.Rows[0].variant() != s.Rows[len(s.Rows)-1].variant(); s.byVariant {
		label = (*row).variant
	}
	for _, r := range s.Rows {
		if r.series = slices.Index(s.series, label(r)); r.series >= 0 {
			continue
		}
		if r.series = len(s.series); r.series == len(palette) {
			r.series--
			s.series[r.series] = "others"
		} else {
			s.series = append(s.series, label(r))
		}
	}
}

// legend names the series that rows are drawn in.
func (s *section) legend(rows []*row) (keys []legendKey) {
	for i, label := range s.series {
		if label != "" && slices.ContainsFunc(rows, func(r *row) bool { return r.series == i }) {
			keys = append(keys, legendKey{label, palette[i]})
		}
	}
	return keys
}

func where(rows []*row, keep func(*row) bool) []*row {
	return slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return !keep(r) })
}

// some returns at most n of rows, evenly spread, so that a chart of a large store stays small.
func some(rows []*row, n int) []*row {
	if len(rows) <= n {
		return rows
	}
	kept := make([]*row, n)
	for i := range kept {
		kept[i] = rows[i*len(rows)/n]
	}
	return kept
}
