package results

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/commands/tuning"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/internal/text/table"
)

// Space is the output of space.
type Space struct{ *tuning.SpaceSize }

// Text writes the counts, then the parameters and the rules if there are any.
func (s Space) Text(w io.Writer) error {
	about := ""
	if !s.Exact {
		about = "about "
	}
	fmt.Fprintf(w, "%s on %s\n", printable.Line(strings.TrimSpace(s.Kernel+" "+s.Problem.String())), s.GPU)
	if !s.Exact && s.Configs == 0 {
		fmt.Fprintf(w, "no legal config was found, but %.0f combinations are too many to check them all", s.Combinations)
	} else {
		fmt.Fprintf(w, "%s%.0f legal configs of %.0f combinations", about, s.Configs, s.Combinations)
	}
	if s.Searched != s.Configs {
		fmt.Fprintf(w, "; pruning leaves %s%.0f to search", about, s.Searched)
	}
	fmt.Fprintln(w)

	parameters := table.Table{{"parameter", "default", "values"}}
	for _, p := range s.Parameters {
		parameters.Add(p.Name, rules.Spell(s.Default[p.Name]), abridged(p.Values))
	}
	rejections := table.Table{{"rejects", "rule"}}
	for _, rule := range s.Rules {
		rejections.Add(fmt.Sprintf("%.0f", rule.Rejects), rule.Name)
	}
	for _, t := range []table.Table{parameters, rejections} {
		if len(t) == 1 {
			continue
		}
		fmt.Fprintln(w)
		if err := t.Text(w); err != nil {
			return err
		}
	}
	return nil
}

// abridged lists values, and leaves out the middle of a long list.
func abridged(values []any) string {
	const longest, head, tail = 16, 8, 2
	words := rules.Spellings(values)
	if len(words) > longest {
		words = slices.Concat(words[:head], []string{"..."}, words[len(words)-tail:])
	}
	return strings.Join(words, " ")
}
