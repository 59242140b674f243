package compare

import (
	"cmp"
	_ "embed" // for the text
	"maps"
	"math"
	"slices"
)

const (
	shortPrompt = 64
	longPrompt  = 1024
	// likeliest is how many tokens vLLM will rank by default.
	likeliest = 20
)

//go:embed text.txt
var builtinText string

// place is what a side predicts for one token of the text.
type place struct {
	Token            int
	LogProbabilities map[int]float64 `json:"log_probabilities"` // of that token, and of the likeliest
}

// Quality says how far the two sides' logits differ.
type Quality struct {
	Tokens     int  `json:"tokens"`
	Perplexity Pair `json:"perplexity"`
	// SameTopToken is the share of places at which both sides rank one token first.
	SameTopToken float64 `json:"same_top_token"`
	// LogitRMS is the root mean square of the differences in log-probability, over the tokens that both sides rank.
	LogitRMS float64 `json:"logit_rms"`
}

func (p place) top() int {
	tokens := slices.Sorted(maps.Keys(p.LogProbabilities))
	return slices.MaxFunc(tokens, func(a, b int) int { return cmp.Compare(p.LogProbabilities[a], p.LogProbabilities[b]) })
}

func compareRanks(engine, tuna []place) Quality {
	var same, squares, compared float64
	for i, ours := range tuna {
		if ours.top() == engine[i].top() {
			same++
		}
		for token, value := range ours.LogProbabilities {
			if theirs, ranked := engine[i].LogProbabilities[token]; ranked {
				squares += (value - theirs) * (value - theirs)
				compared++
			}
		}
	}
	return Quality{
		Tokens:       len(tuna),
		Perplexity:   Pair{Engine: perplexity(engine), Tuna: perplexity(tuna)},
		SameTopToken: same / float64(len(tuna)),
		LogitRMS:     math.Sqrt(squares / compared),
	}
}

func perplexity(places []place) float64 {
	sum := 0.0
	for _, p := range places {
		sum += p.LogProbabilities[p.Token]
	}
	return math.Exp(-sum / float64(len(places)))
}
