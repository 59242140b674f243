package stored

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// kernelID tells apart two kernels of one name, and two that were at one path in turn.
type kernelID struct{ origin, name string }

func kernelOf(p paramstore.Problem) kernelID { return kernelID{origin: p.Origin, name: p.Key.Kernel} }

// latestTunes returns, for each kernel, the problem that was last tuned on a card. A problem that came
// from a map has no origin, and goes by the latest tune of any kernel of its name.
func latestTunes(problems []paramstore.Problem) map[kernelID]paramstore.Problem {
	latest := map[kernelID]paramstore.Problem{}
	for _, p := range problems {
		if p.Key.Replayed || p.Trials == 0 {
			continue
		}
		for _, id := range []kernelID{kernelOf(p), {name: p.Key.Kernel}} {
			if p.Updated.After(latest[id].Updated) {
				latest[id] = p
			}
		}
	}
	return latest
}

// refresh judges a problem by its kernel as it is now, and takes away a winner that may not be used.
func (s *Selection) refresh(p paramstore.Problem, latest map[kernelID]paramstore.Problem) paramstore.Problem {
	if kernel, err := s.Kernels.Load(p); err == nil && len(p.Reserves) > 0 {
		p = withWinnerOf(kernel, p)
	}
	if p.Winner != nil && p.Winner.Unchecked() && !p.Key.Replayed {
		s.Illegal[p.Key] = fmt.Sprintf("the winner %s has not had the long check", p.Winner.Config)
		p.Winner = nil
	}
	hash, rulesNow := s.kernelNow(p, latest)
	if !p.Key.Replayed {
		p.Build.Source = hash
	}
	// A recording of an unknown kernel or card cannot be judged.
	if rulesNow == nil || p.Key.Replayed && (p.Rules == nil || p.GPU.Arch == 0) {
		return p
	}
	p.Rules = rulesNow
	if p.Winner == nil {
		return p
	}
	if err := checkWinner(p); err != nil {
		s.Illegal[p.Key] = fmt.Sprintf("its manifest no longer allows the winner %s: %v", p.Winner.Config, err)
		p.Winner = nil
		p.Best = nil // which is most often the same config
	}
	return p
}

// withWinnerOf prefers a winner of the kernel's present source to a later one of other source.
func withWinnerOf(kernel *manifest.Kernel, p paramstore.Problem) paramstore.Problem {
	if w := p.WinnerOf(kernel.HasHash); w != p.Winner {
		p.Winner, p.Build = w, w.Build
	}
	return p
}

// kernelNow returns the source hash and the rules of a problem's kernel. One that cannot be loaded is
// taken to be as its latest tune found it.
func (s *Selection) kernelNow(p paramstore.Problem, latest map[kernelID]paramstore.Problem) (string, *rules.Rules) {
	newest, found := latest[kernelOf(p)]
	if !found {
		newest = p
	}
	kernel, err := s.Kernels.Load(newest)
	if err != nil {
		return newest.Build.Source, newest.Rules
	}
	return currentHash(kernel, p.Winner), kernel.Rules
}

// currentHash spells the kernel's hash as a winner has it, if that is of the same code.
func currentHash(k *manifest.Kernel, w *paramstore.Winner) string {
	if w != nil && k.HasHash(w.Build.Source) {
		return w.Build.Source
	}
	return k.Hash
}

// checkWinner returns why the problem's rules do not allow its winner, or nil.
func checkWinner(p paramstore.Problem) error {
	problem, err := p.Rules.Problem(p.Values)
	if err != nil {
		return err
	}
	if problem.String() != p.Values.String() {
		return fmt.Errorf("it now takes this problem to be %s", problem)
	}
	gpu := p.GPU
	if gpu.MaxShared == 0 {
		gpu.MaxShared = math.MaxInt32 // it is not known, and must not rule anything out
	}
	if err := p.Rules.Supports(problem, &gpu); err != nil {
		return err
	}
	config := p.Winner.Config
	// New source often has other parameters. A winner of older source, or of a recording of it, may still
	// serve with their defaults, as in a lookup.
	if p.Stale() || p.Key.Replayed {
		config, err = p.Rules.Complete(problem, gpu, config)
		if err != nil {
			return err
		}
		if name := changedValue(p.Winner.Config, config); name != "" {
			return fmt.Errorf("%s can no longer vary here", name)
		}
	}
	return p.Rules.Check(problem, gpu, config)
}

// changedValue returns the first name that two configs both have, with different values.
func changedValue(a, b rules.Values) string {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if other, has := b[name]; has && !expr.Equal(a[name], other) {
			return name
		}
	}
	return ""
}
