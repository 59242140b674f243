package report

import (
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// roof is the most that a card can do.
type roof struct {
	Card       int     `json:"card"`
	Kernels    string  `json:"kernels"`              // those that it is for
	Bandwidth  float64 `json:"bandwidth"`            // TB/s
	Arithmetic float64 `json:"arithmetic,omitempty"` // TFLOP/s, if it is known
}

// These multiply on tensor cores, so the rate that cuBLAS shows for one bounds the others too.
var tensorCoreKernels = []string{"gemm", "moe", "sglang-moe", "vllm-moe"}

type roofKey struct{ card, kernels string }

func roofKeyOf(p paramstore.Problem) roofKey {
	key := roofKey{card: cardLabel(p.Key)}
	switch {
	case !slices.Contains(tensorCoreKernels, p.Key.Kernel):
		key.kernels = p.Key.Kernel
	case hasEightBitActivations(p.Values):
		key.kernels = "8-bit tensor-core kernels"
	default:
		key.kernels = "tensor-core kernels"
	}
	return key
}

// hasEightBitActivations tells the problems that run at twice the rate which the others can reach.
func hasEightBitActivations(problem rules.Values) bool {
	format, _ := problem["format"].(string)
	isEngines := strings.HasPrefix(format, "fp8_") || strings.HasPrefix(format, "int8_")
	return isEngines || problem["act_quant"] != nil || problem["act"] == "q8_1"
}

func isRated(p paramstore.Problem) bool {
	return p.Winner != nil && p.Winner.TimeUS > 0 && p.Bytes > 0 && p.GPU.PeakGBs > 0
}

// teraPerSecond returns a rate in TB/s or TFLOP/s.
func teraPerSecond(amount, us float64) float64 { return amount / us / 1e6 }

// addRoofs gives each problem its share of the roof that the whole store shows for its card.
func (d *data) addRoofs(store []paramstore.Problem) {
	byKey := map[roofKey][]paramstore.Problem{}
	for _, p := range where(store, isRated) {
		byKey[roofKeyOf(p)] = append(byKey[roofKeyOf(p)], p)
	}
	var keys []roofKey
	for _, p := range d.Problems {
		if !isRated(p.stored) {
			continue
		}
		key := roofKeyOf(p.stored)
		p.Roof = placeIn(&keys, key)
		if p.Roof == len(d.Roofs) {
			found := findRoof(byKey[key])
			found.Card, found.Kernels = p.Card, key.kernels
			d.Roofs = append(d.Roofs, found)
		}
		limit := d.Roofs[p.Roof]
		p.OfRoof = teraPerSecond(p.Bytes, p.US) / limit.Bandwidth
		if limit.Arithmetic > 0 {
			p.OfRoof = max(p.OfRoof, teraPerSecond(p.Flops, p.US)/limit.Arithmetic)
		}
	}
}

// findRoof takes the bandwidth from the card. A card does not report its arithmetic rate, which
// depends on the number type too. So that is the best rate measured, and only if cuBLAS ran on a
// problem where memory was far from being the limit: otherwise a slow kernel would be its own roof.
func findRoof(problems []paramstore.Problem) *roof {
	const farFromMemoryLimit = 4 // a factor
	found := &roof{Bandwidth: problems[0].GPU.PeakGBs / 1000}
	bestRate := 0.0
	boundByArithmetic := false
	for _, p := range problems {
		rate := teraPerSecond(p.Flops, p.Winner.TimeUS)
		if p.Winner.CublasUS > 0 {
			rate = max(rate, teraPerSecond(p.Flops, p.Winner.CublasUS))
			boundByArithmetic = boundByArithmetic || farFromMemoryLimit*rate < found.Bandwidth*p.Flops/p.Bytes
		}
		bestRate = max(bestRate, rate)
	}
	if boundByArithmetic {
		found.Arithmetic = bestRate
	}
	return found
}
