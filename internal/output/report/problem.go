package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// problem is all that the page knows of one. A figure that is not known is left out.
type problem struct {
	stored paramstore.Problem

	Card   int      `json:"card"`
	Kernel string   `json:"kernel"`
	Values []string `json:"values"` // each NAME=VALUE, as is Config
	Config []string `json:"config"`
	Marks  []string `json:"marks"`
	Layers []layer  `json:"layers"`

	US        float64 `json:"us,omitempty"`
	Noise     float64 `json:"noise,omitempty"`
	CublasUS  float64 `json:"cublasUs,omitempty"`
	DefaultUS float64 `json:"defaultUs,omitempty"`
	Flops     float64 `json:"flops,omitempty"`
	Bytes     float64 `json:"bytes,omitempty"`
	Roof      int     `json:"roof"` // it counts only with OfRoof
	OfRoof    float64 `json:"ofRoof,omitempty"`

	Search    string             `json:"search"`           // a key of the script's searchStates
	Within    string             `json:"within,omitempty"` // the restriction of the search
	Error     string             `json:"error,omitempty"`  // that stopped the search
	Trials    int                `json:"trials"`
	Curve     []improvement      `json:"curve,omitempty"`
	Influence map[string]float64 `json:"influence,omitempty"`
	Failures  map[int]int        `json:"failures,omitempty"` // trials, by cause
}

func describe(stored paramstore.Problem, trials []paramstore.Trial) *problem {
	won := cmp.Or(stored.Winner, &paramstore.Winner{})
	return &problem{
		stored:    stored,
		Kernel:    stored.Key.Kernel,
		Values:    rules.Pairs(stored.Values, stored.Rules.Keys()),
		Config:    rules.Pairs(won.Config, nil),
		Marks:     marks(stored),
		US:        won.TimeUS,
		Noise:     won.Noise,
		CublasUS:  won.CublasUS,
		DefaultUS: won.DefaultUS,
		Flops:     stored.Flops,
		Bytes:     stored.Bytes,
		Search:    searchState(stored, len(trials)),
		Within:    stored.Restriction,
		Error:     stored.StoppedBy(),
		Trials:    len(trials),
		Curve:     improvementsOf(trials),
		Influence: influenceOf(trials),
	}
}

// marks lists what a reader must know before trusting a winner.
func marks(p paramstore.Problem) []string {
	if p.Winner == nil {
		return []string{"no winner"}
	}
	found := []string{}
	for mark, applies := range map[string]bool{
		"busy card":       p.Winner.Busy,
		"provisional":     p.Winner.Provisional(),
		"replayed":        p.Key.Replayed,
		"stale":           p.Stale(),
		"timed by events": p.Winner.ByEvents,
	} {
		if applies {
			found = append(found, mark)
		}
	}
	slices.Sort(found)
	return found
}

func searchState(p paramstore.Problem, trials int) string {
	switch {
	case p.StoppedBy() != "":
		return "error"
	case p.Restriction != "" && (p.Ended == paramstore.Converged || p.Ended == paramstore.Exhausted):
		return "restricted"
	case p.Ended != "":
		return string(p.Ended)
	case p.Winner == nil && trials == 0:
		return "waiting"
	case p.Winner == nil && p.Failed == trials:
		return "failing"
	case p.Winner == nil || p.Winner.Provisional() || trials > p.Winner.Trials:
		return "interrupted"
	}
	return "unknown" // a param map does not say, nor does a store of release 0.1.0
}

func cardLabel(key parammap.Key) string {
	label := key.GPU
	if key.SMs > 1 {
		label += fmt.Sprintf(", %d SMs", key.SMs)
	}
	if key.Replayed {
		label += ", replayed from a recording"
	}
	return label
}

// withRules gives rules to the problems that lack them: those that are not tuned yet, and replays of unknown kernels.
func withRules(problems []paramstore.Problem) []paramstore.Problem {
	byKernel := map[string]*rules.Rules{}
	for _, p := range problems {
		byKernel[p.Key.Kernel] = cmp.Or(byKernel[p.Key.Kernel], p.Rules)
	}
	problems = slices.Clone(problems)
	for i, p := range problems {
		problems[i].Rules = cmp.Or(p.Rules, byKernel[p.Key.Kernel])
		if problems[i].Rules == nil {
			problems[i].Rules = guessRules(p.Values)
		}
	}
	return problems
}

// guessRules takes every integer for a size, and m for the batch.
func guessRules(values rules.Values) *rules.Rules {
	guessed := &rules.Rules{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		_, isSize := values[name].(int64)
		switch {
		case !isSize:
			guessed.Attributes = append(guessed.Attributes, rules.Attribute{Name: name})
		case name == "m":
			guessed.Dimensions = slices.Insert(guessed.Dimensions, 0, rules.Dimension{Name: name})
		default:
			guessed.Dimensions = append(guessed.Dimensions, rules.Dimension{Name: name})
		}
	}
	return guessed
}

// compareProblems puts measured cards first. On a card it goes by kernel, attributes and then sizes.
func compareProblems(a, b paramstore.Problem) int {
	if a.Key.Replayed != b.Key.Replayed {
		if a.Key.Replayed {
			return 1
		}
		return -1
	}
	return cmp.Or(
		cmp.Compare(a.Key.GPU, b.Key.GPU),
		cmp.Compare(a.Key.SMs, b.Key.SMs),
		cmp.Compare(a.Key.Kernel, b.Key.Kernel),
		cmp.Compare(a.Rules.Attributed(a.Values).String(), b.Rules.Attributed(b.Values).String()),
		slices.Compare(sizesOf(a), sizesOf(b)),
	)
}

func sizesOf(p paramstore.Problem) []float64 {
	var sizes []float64
	for _, d := range p.Rules.Dimensions {
		size, _ := expr.Float(p.Values[d.Name])
		sizes = append(sizes, size)
	}
	return sizes
}
