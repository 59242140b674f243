package export

import (
	"context"
	"fmt"
	"io"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func init() {
	register(Format{
		Name:        DefaultFormat,
		Summary:     "the param map: winners, with each kernel's rules",
		DefaultPath: "param_map.json",
		Write:       func(_ context.Context, w io.Writer, s Source) error { return s.Map.Write(w) },
		Loss:        mapLoss,
	})
}

func mapLoss(old []byte, store *stored.Selection) error {
	m, err := parammap.Parse(old)
	if err != nil {
		return err
	}
	problems := map[parammap.Key]paramstore.Problem{}
	for _, p := range store.All {
		problems[p.Key] = p
	}
	count := 0
	for i := range m.Entries {
		e := &m.Entries[i]
		if supersedes(problems[e.Key()], e) {
			continue
		}
		// A config that the store has tried lost there, or failed.
		tried, err := store.HasTried(e.Key(), e.Config)
		if err != nil {
			return err
		}
		if !tried {
			count++
		}
	}
	if err := lostWinners(count, len(m.Entries)); err != nil {
		return fmt.Errorf("%w, which 'tuna merge' would add", err)
	}
	return nil
}

// supersedes reports whether a problem's winner is an entry's, is about as fast, or is of other source.
func supersedes(p paramstore.Problem, e *parammap.Entry) bool {
	w := p.Winner
	return w != nil && (w.Config.String() == e.Config.String() || w.Build.Source != e.Source || !w.ClearlySlower(e.TimeUS, e.Noise))
}
