package paramstore

import (
	"slices"

	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Winners returns the problems that belong in a param map: those with a winner, less the replayed
// ones that were also measured on a card of that name.
func Winners(problems []Problem) []Problem {
	byName := func(k parammap.Key) parammap.Key { k.SMs, k.Replayed = 0, false; return k }
	measured := map[parammap.Key]bool{}
	for _, p := range problems {
		if p.Winner != nil && !p.Key.Replayed {
			measured[byName(p.Key)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool {
		return p.Winner == nil || p.Key.Replayed && measured[byName(p.Key)]
	})
}

// NewMap returns the param map of the problems' Winners. Each kernel's rules are those of its
// latest tune.
func NewMap(problems []Problem) *parammap.Map {
	m := &parammap.Map{Version: parammap.Version, Entries: []parammap.Entry{}, Kernels: map[string]parammap.Kernel{}}
	problems = Winners(problems)
	slices.SortFunc(problems, func(a, b Problem) int { return a.Key.Compare(b.Key) })
	latest := map[string]Problem{}
	for _, p := range problems {
		m.Entries = append(m.Entries, p.entry())
		if other, seen := latest[p.Key.Kernel]; p.Rules != nil && (!seen || p.outranks(other)) {
			latest[p.Key.Kernel] = p
			m.Kernels[p.Key.Kernel] = parammap.Kernel{Builtin: p.Origin == p.Key.Kernel, Layout: p.Layout, Rules: p.Rules}
		}
	}
	return m
}

// outranks reports whether p's rules are the likelier to be the kernel's present ones.
func (p Problem) outranks(other Problem) bool {
	switch {
	case p.Key.Replayed != other.Key.Replayed:
		return other.Key.Replayed
	case p.Stale() != other.Stale():
		return other.Stale()
	}
	return p.Updated.After(other.Updated)
}

func (p Problem) entry() parammap.Entry {
	w, values := p.Winner, p.Values
	if values == nil {
		values = parammap.Values{}
	}
	return parammap.Entry{
		GPU: p.Key.GPU, Kernel: p.Key.Kernel, Problem: values, Config: w.Config, TimeUS: w.TimeUS, Name: p.Name, Count: p.Count,
		Capability: p.GPU.Capability(), SMs: p.Key.SMs, MaxShared: p.GPU.MaxShared, PeakGBs: p.GPU.PeakGBs,
		Source: w.Build.Source, NVRTC: w.Build.NVRTC, Driver: w.Driver, Noise: w.Noise, RelError: w.RelError,
		DefaultUS: w.DefaultUS, CublasUS: w.CublasUS, Flops: p.Flops, Bytes: p.Bytes, Trials: w.Trials, TunedAt: w.At,
		Busy: w.Busy, Replayed: p.Key.Replayed, Stale: p.Stale(),
	}
}

// problemOf undoes entry, as far as a map can.
func problemOf(e *parammap.Entry, k parammap.Kernel) Problem {
	w := Winner{
		Config: e.Config, Build: Build{e.Source, e.NVRTC}, TimeUS: e.TimeUS, Noise: e.Noise, RelError: e.RelError,
		DefaultUS: e.DefaultUS, CublasUS: e.CublasUS, Driver: e.Driver, Busy: e.Busy, At: e.TunedAt.UTC(), Trials: e.Trials,
	}
	p := Problem{
		Key: e.Key(), GPU: e.Card(), Values: e.Problem, Name: e.Name, Count: e.Count, Rules: k.Rules, Layout: k.Layout,
		Build: w.Build, Flops: e.Flops, Bytes: e.Bytes, Winner: &w, Updated: w.At,
	}
	if k.Builtin {
		p.Origin = e.Kernel
	}
	if e.Stale {
		p.Build = Build{Source: "unknown"} // a map does not say which build came later
	}
	return p
}
