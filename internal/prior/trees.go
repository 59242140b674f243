package prior

import (
	"math"
	"math/rand/v2"
	"slices"
)

// tree is a regression tree, root first.
type tree []node

// node sends a config whose feature is above Limit to the node after Low, and any other to Low.
// A leaf has no Low, and its Limit is its value.
type node struct {
	Feature int     `json:"f,omitempty"`
	Limit   float32 `json:"v"`
	Low     int     `json:"l,omitempty"`
}

func (t tree) value(features []float32) float64 {
	n := t[0]
	for n.Low != 0 {
		if features[n.Feature] > n.Limit {
			n = t[n.Low+1]
		} else {
			n = t[n.Low]
		}
	}
	return float64(n.Limit)
}

func (t tree) isSound(featureCount int) bool {
	for i, n := range t {
		if n.Low != 0 && (n.Low <= i || n.Low+1 >= len(t) || n.Feature < 0 || n.Feature >= featureCount) {
			return false
		}
	}
	return len(t) > 0
}

// example is a trial as the trees learn from it.
type example struct {
	features []float32
	problem  int
	target   float64
	weight   float64
}

// How the trees are grown.
const (
	treeCount    = 300
	treeDepth    = 6
	learningRate = 0.08
	featureShare = 0.4 // that each tree may use
	leastWeight  = 3.0 // of a leaf, given enough trials; it also draws a leaf's value towards 0
	mostLimits   = 63  // that are tried for one feature
)

// booster fits each tree to what the earlier ones leave unexplained.
type booster struct {
	examples  []example
	limits    [][]float32 // by feature
	bins      [][]uint8   // by feature and example: how many limits lie below its value
	residuals []float64
	leastLeaf float64 // in weight
	usable    []int   // the features of the tree that is being grown
}

func boost(examples []example, problemCount int) []tree {
	b := newBooster(examples)
	rng := rand.New(rand.NewPCG(1, 1))
	all := make([]int, len(examples))
	for i := range all {
		all[i] = i
	}
	var trees []tree
	for range treeCount {
		b.centre(problemCount)
		b.usable = rng.Perm(len(b.limits))[:int(math.Ceil(featureShare*float64(len(b.limits))))]
		t := tree{{}}
		b.grow(&t, 0, all, treeDepth)
		trees = append(trees, t)
	}
	return trees
}

func newBooster(examples []example) *booster {
	const fewestLeaves = 20 // that a few trials must allow
	b := &booster{examples: examples}
	for _, e := range examples {
		b.residuals = append(b.residuals, e.target)
		b.leastLeaf = min(b.leastLeaf+e.weight/fewestLeaves, leastWeight)
	}
	for f := range examples[0].features {
		values := make([]float32, len(examples))
		for i, e := range examples {
			values[i] = e.features[f]
		}
		limits := limitsOf(values)
		bins := make([]uint8, len(values))
		for i, value := range values {
			below, _ := slices.BinarySearch(limits, value)
			bins[i] = uint8(below)
		}
		b.limits, b.bins = append(b.limits, limits), append(b.bins, bins)
	}
	return b
}

// limitsOf returns every distinct value if those are few, and else evenly spaced quantiles.
func limitsOf(values []float32) []float32 {
	sorted := slices.Sorted(slices.Values(values))
	if distinct := slices.Compact(slices.Clone(sorted)); len(distinct) <= mostLimits {
		return distinct
	}
	limits := make([]float32, mostLimits)
	for i := range limits {
		limits[i] = sorted[(i+1)*len(sorted)/(mostLimits+1)]
	}
	return slices.Compact(limits)
}

// centre takes each problem's mean out of the residuals. Only the order within a problem matters,
// and its level depends on how lucky its search was.
func (b *booster) centre(problemCount int) {
	sums := make([]weighted, problemCount)
	for i, e := range b.examples {
		sums[e.problem].add(e.weight, b.residuals[i])
	}
	for i, e := range b.examples {
		b.residuals[i] -= sums[e.problem].sum / sums[e.problem].weight
	}
}

type weighted struct{ weight, sum float64 }

func (w *weighted) add(weight, value float64) {
	w.weight += weight
	w.sum += weight * value
}

// gain is how much a leaf of these examples lowers the squared error.
func (w weighted) gain() float64 { return w.sum * w.sum / (w.weight + leastWeight) }

// grow fills in the node at a place, for some of the examples.
func (b *booster) grow(t *tree, place int, members []int, depth int) {
	var total weighted
	for _, i := range members {
		total.add(b.examples[i].weight, b.residuals[i])
	}
	feature, bin, found := 0, 0, false
	if depth > 0 {
		feature, bin, found = b.bestSplit(members, total)
	}
	if !found {
		const precision = 1e4 // more digits would only make the file larger
		value := math.Round(precision*learningRate*total.sum/(total.weight+leastWeight)) / precision
		(*t)[place] = node{Limit: float32(value)}
		for _, i := range members {
			b.residuals[i] -= value
		}
		return
	}
	var low, high []int
	for _, i := range members {
		if int(b.bins[feature][i]) <= bin {
			low = append(low, i)
		} else {
			high = append(high, i)
		}
	}
	first := len(*t)
	(*t)[place] = node{Feature: feature, Limit: b.limits[feature][bin], Low: first}
	*t = append(*t, node{}, node{})
	b.grow(t, first, low, depth-1)
	b.grow(t, first+1, high, depth-1)
}

func (b *booster) bestSplit(members []int, total weighted) (feature, bin int, found bool) {
	best := total.gain()
	for _, f := range b.usable {
		var byBin [mostLimits + 1]weighted
		for _, i := range members {
			byBin[b.bins[f][i]].add(b.examples[i].weight, b.residuals[i])
		}
		var low weighted
		for at := range b.limits[f] {
			low = weighted{weight: low.weight + byBin[at].weight, sum: low.sum + byBin[at].sum}
			high := weighted{weight: total.weight - low.weight, sum: total.sum - low.sum}
			if gain := low.gain() + high.gain(); gain > best && min(low.weight, high.weight) >= b.leastLeaf {
				best, feature, bin, found = gain, f, at, true
			}
		}
	}
	return feature, bin, found
}
