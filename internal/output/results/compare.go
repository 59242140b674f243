package results

import (
	"fmt"
	"io"

	"github.com/tuna-autotuner/tuna/internal/commands/compare"
	"github.com/tuna-autotuner/tuna/internal/text/table"
)

// Comparison is the output of compare.
type Comparison struct{ compare.Result }

// Text writes a row for each figure. In every row, less is better.
func (c Comparison) Text(w io.Writer) error {
	const gib = 1 << 30
	t := table.Table{{"", c.Engine, "with tuna", "gain"}}
	add := func(name, format string, p compare.Pair) {
		t.Add(name, table.Figure(format, p.Engine), table.Figure(format, p.Tuna), table.Figure("%.2fx", p.Engine/p.Tuna))
	}
	add("start-up", "%.1f s", c.StartUpS)
	for _, step := range c.DecodeMS {
		add(fmt.Sprint("decoding step, batch ", step.Size), "%.2f ms", step.Pair)
	}
	add(fmt.Sprintf("prefill of %d tokens", c.PrefillMS.Size), "%.1f ms", c.PrefillMS.Pair)
	add("weights on the card", "%.2f GiB", compare.Pair{Engine: c.WeightBytes.Engine / gib, Tuna: c.WeightBytes.Tuna / gib})
	add("perplexity", "%.2f", c.Quality.Perplexity)

	fmt.Fprintf(w, "%s in %s %s, on the %s\n\n", c.Model, c.Engine, c.Version, c.GPU)
	if err := t.Text(w); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\nOver %d tokens, the logits differ by %.3f (root mean square), and the likeliest token is the same for %.1f%%.\n",
		c.Quality.Tokens, c.Quality.LogitRMS, 100*c.Quality.SameTopToken)
	return err
}
