package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/tuna-autotuner/tuna/internal/model/architecture"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// share is what one rank holds of a weight.
type share struct {
	n, k, experts int64
}

// shareOf splits a weight over the ranks.
func (c *conversion) shareOf(w architecture.Weight, heads int64) (share, error) {
	whole := share{n: w.N, k: w.K, experts: w.Experts}
	if c.Ranks == 1 {
		return whole, nil
	}
	var err error
	part := whole
	if w.IsRouted() && c.ExpertParallel {
		part.experts, err = c.divide(w.Experts, "the number of experts")
		return part, err
	}
	widthName := cmp.Or(w.WidthKey, "the inner width")
	switch w.Role().Split {
	case architecture.SplitNone:
	case architecture.SplitRows:
		part.n, err = c.divide(w.N, widthName)
	case architecture.SplitGateUp:
		part.n, err = c.divide(w.N/2, widthName)
		part.n *= 2
	case architecture.SplitColumns:
		part.k, err = c.divide(w.K, widthName)
	case architecture.SplitQueryHeads:
		part.n, err = c.divideHeads(w.N, heads)
	case architecture.SplitHeadColumns:
		part.k, err = c.divideHeads(w.K, heads)
	case architecture.SplitKeyValueHeads:
		part.n, err = c.divideKeyValueHeads(w.N, w.HeadSize)
	case architecture.SplitAllHeads:
		part.n, err = c.divideAllHeads(w, heads)
	default:
		err = errUnknownSplit
	}
	return part, err
}

// inWholeBlocks pads a rank's share of gpt-oss's experts to MXFP4's blocks of scales, as vLLM does.
func inWholeBlocks(part share, down bool) share {
	const block = 32
	if down {
		part.k += -part.k & (block - 1)
	} else { // its rows are the gate's and the up projection's
		part.n += -part.n & (2*block - 1)
	}
	return part
}

const blockRows = 128

// cutsBlocks reports whether n rows of a weight, which are a rank's, are something else than a run of FP8's blocks.
func cutsBlocks(n int64, w architecture.Weight) bool {
	if w.Role().Split == architecture.SplitGateUp && (w.Experts > 0 || n < w.N) { // the halves are stored or cut apart
		return n/2%blockRows != 0
	}
	return n < w.N && n%blockRows != 0
}

// byRow returns the attributes with which FP8 in blocks runs once its blocks are cut.
func byRow(attributes rules.Values) rules.Values {
	attributes = maps.Clone(attributes)
	delete(attributes, "block_rows")
	return attributes
}

var errUnknownSplit = errors.New("tuna cannot tell how it is split over ranks; leave out --tp, and divide the sizes by hand")

// indivisible is a size that the ranks do not divide.
type indivisible struct {
	ranks, size int64
	what        string // the config's key for it, where that is known
}

func (e indivisible) Error() string {
	return fmt.Sprintf("--tp %d does not divide %s, which is %d", e.ranks, e.what, e.size)
}

// splitError says which layer cannot be split, or where in the config the size at fault is written.
func (c *conversion) splitError(layer string, err error) error {
	if cause, ok := errors.AsType[indivisible](err); ok && c.Text.Has(cause.what) {
		return c.Text.Place(cause.what).Errorf("%w", err)
	}
	return c.errorf(layer, "%w", err)
}

func (c *conversion) divide(size int64, what string) (int64, error) {
	if size%c.Ranks != 0 {
		return 0, indivisible{ranks: c.Ranks, size: size, what: what}
	}
	return size / c.Ranks, nil
}

func (c *conversion) divideHeads(width, heads int64) (int64, error) {
	if _, err := c.divide(heads, "num_attention_heads"); err != nil {
		return 0, err
	}
	return c.divide(width, "the width of the heads")
}

func (c *conversion) divideKeyValueHeads(width, headSize int64) (int64, error) {
	if headSize == 0 || width <= 0 || width%headSize != 0 {
		return 0, errUnknownSplit
	}
	heads := width / headSize
	if max(heads, c.Ranks)%min(heads, c.Ranks) != 0 {
		return 0, fmt.Errorf("--tp %d neither divides the %d key-value heads nor is a multiple of them", c.Ranks, heads)
	}
	return max(heads/c.Ranks, 1) * headSize, nil
}

func (c *conversion) divideAllHeads(w architecture.Weight, heads int64) (int64, error) {
	if heads == 0 {
		return 0, errUnknownSplit
	}
	queryWidth := heads * w.HeadSize
	query, err := c.divideHeads(queryWidth, heads)
	if err != nil {
		return 0, err
	}
	keyValue, err := c.divideKeyValueHeads((w.N-queryWidth)/2, w.HeadSize)
	return query + 2*keyValue, err
}

// checkColumnSplit refuses a format that cannot be cut along k where a rank's share ends.
func checkColumnSplit(attributes rules.Values, k int64) error {
	if attributes["act_order"] == true {
		return errors.New("with act-order a rank's columns fall unevenly in all the scale groups, which int4 cannot hold; " +
			"use --tp 1, or a checkpoint without desc_act")
	}
	if group, _ := attributes["group"].(int64); group > 0 && k%group != 0 {
		return fmt.Errorf("each rank would hold k = %d, which cuts a scale group of %d in two", k, group)
	}
	return nil
}
