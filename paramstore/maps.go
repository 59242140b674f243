package paramstore

import (
	"slices"

	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Winners returns the problems that belong in a param map: those with a winner, less the replayed
// ones that were also measured on a card of that name.
func Winners(problems []Problem) []Problem {
	measured := map[parammap.Key]bool{}
	for _, p := range problems {
		if p.Winner != nil && !p.Key.Replayed {
			measured[byCardName(p.Key)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool {
		return p.Winner == nil || p.Key.Replayed && measured[byCardName(p.Key)]
	})
}

// byCardName leaves out the SM count, which few recordings give.
func byCardName(k parammap.Key) parammap.Key {
	return parammap.Key{GPU: k.GPU, Kernel: k.Kernel, Problem: k.Problem}
}

// NewMap returns the param map of the problems' Winners. Each kernel's rules are those of its
// latest tune.
func NewMap(problems []Problem) *parammap.Map {
	problems = Winners(problems)
	slices.SortFunc(problems, func(a, b Problem) int { return a.Key.Compare(b.Key) })
	m := &parammap.Map{Version: parammap.Version, Entries: []parammap.Entry{}, Kernels: map[string]parammap.Kernel{}}
	latest := map[string]Problem{}
	for _, p := range problems {
		m.Entries = append(m.Entries, entryOf(p))
		other, seen := latest[p.Key.Kernel]
		if p.Rules != nil && (!seen || hasNewerRules(p, other)) {
			latest[p.Key.Kernel] = p
		}
	}
	for name, p := range latest {
		m.Kernels[name] = parammap.Kernel{Builtin: p.Origin == name, Layout: p.Layout, Rules: p.Rules}
	}
	return m
}

// hasNewerRules reports whether p's rules are the likelier to be the kernel's present ones.
func hasNewerRules(p, other Problem) bool {
	switch {
	case p.Key.Replayed != other.Key.Replayed:
		return other.Key.Replayed
	case p.Stale() != other.Stale():
		return other.Stale()
	}
	return p.Updated.After(other.Updated)
}

func entryOf(p Problem) parammap.Entry {
	values := p.Values
	if values == nil {
		values = parammap.Values{} // so that JSON has an object
	}
	w := p.Winner
	return parammap.Entry{
		GPU:        p.Key.GPU,
		Kernel:     p.Key.Kernel,
		Problem:    values,
		Config:     w.Config,
		TimeUS:     w.TimeUS,
		Name:       p.Name,
		Count:      p.Count,
		Capability: p.GPU.Capability(),
		SMs:        p.Key.SMs,
		MaxShared:  p.GPU.MaxShared,
		PeakGBs:    p.GPU.PeakGBs,
		Source:     w.Build.Source,
		NVRTC:      w.Build.NVRTC,
		Driver:     w.Driver,
		Noise:      w.Noise,
		RelError:   w.RelError,
		DefaultUS:  w.DefaultUS,
		CublasUS:   w.CublasUS,
		Flops:      p.Flops,
		Bytes:      p.Bytes,
		Trials:     w.Trials,
		TunedAt:    w.At,
		Busy:       w.Busy,
		ByEvents:   w.ByEvents,
		Replayed:   p.Key.Replayed,
		Stale:      p.Stale(),

		Provisional: w.Provisional(),
		Checked:     w.Checked,
	}
}

// unknownBuild is the latest build of a map's stale entry, since a map does not say which came later.
var unknownBuild = Build{Source: "unknown"}

// problemOf undoes entryOf, as far as a map can.
func problemOf(e *parammap.Entry, k parammap.Kernel) Problem {
	w := winnerOf(e)
	p := Problem{
		Key:     e.Key(),
		GPU:     e.Card(),
		Values:  e.Problem,
		Name:    e.Name,
		Count:   e.Count,
		Rules:   k.Rules,
		Layout:  k.Layout,
		Build:   w.Build,
		Flops:   e.Flops,
		Bytes:   e.Bytes,
		Winner:  w,
		Updated: w.At,
	}
	if k.Builtin {
		p.Origin = e.Kernel
	}
	if e.Stale {
		p.Build = unknownBuild
	}
	return p
}

func winnerOf(e *parammap.Entry) *Winner {
	return &Winner{
		Config:    e.Config,
		Build:     Build{Source: e.Source, NVRTC: e.NVRTC},
		TimeUS:    e.TimeUS,
		Noise:     e.Noise,
		RelError:  e.RelError,
		DefaultUS: e.DefaultUS,
		CublasUS:  e.CublasUS,
		Driver:    e.Driver,
		Busy:      e.Busy,
		ByEvents:  e.ByEvents,
		Checked:   e.Checked,
		At:        e.TunedAt.UTC(),
		Trials:    e.Trials,
	}
}
