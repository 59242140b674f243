// Package paramstore keeps trials and winners in a bbolt file. The file is open only during a call,
// so it can be read while a tune is writing it, and every write is one transaction.
package paramstore

import (
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Failure names the way in which a config failed: compile, runtime, timeout, correctness or
// constraints. It is empty for a config that worked.
type Failure = plan.Failure

// Build is what a time depends on besides the card, the problem and the config.
type Build struct {
	Source string `json:"source"` // the kernel's hash
	NVRTC  string `json:"nvrtc"`
}

// Trial is one config tried on one problem.
type Trial struct {
	Config   parammap.Values `json:"config"`
	TimeUS   float64         `json:"time_us"`
	Failure  Failure         `json:"failure,omitempty"`
	Detail   string          `json:"detail,omitempty"`
	RelError float64         `json:"rel_error,omitempty"`
	Card     string          `json:"card,omitempty"` // its UUID
	Busy     bool            `json:"busy,omitempty"` // another process was using the card
	At       time.Time       `json:"at"`
}

// Winner is the verified config that won the final re-timing. A figure that is not known is 0.
type Winner struct {
	Config    parammap.Values `json:"config"`
	Build     Build           `json:"build"`
	TimeUS    float64         `json:"time_us"`
	Noise     float64         `json:"noise,omitempty"` // relative
	RelError  float64         `json:"rel_error,omitempty"`
	DefaultUS float64         `json:"default_us,omitempty"`
	CublasUS  float64         `json:"cublas_us,omitempty"`
	Card      string          `json:"card,omitempty"`
	Driver    string          `json:"driver,omitempty"`
	Busy      bool            `json:"busy,omitempty"`
	ByEvents  bool            `json:"by_events,omitempty"` // its call cannot be captured in a CUDA graph
	Checked   bool            `json:"checked,omitempty"`   // of a provisional winner: it has passed the long check
	At        time.Time       `json:"at"`                  // when it was re-timed
	Trials    int             `json:"trials,omitempty"`    // how many were stored when it was chosen
}

// Provisional reports whether the time ran out before the winner's finals were over. The next tune
// gives it finals. Such a winner has no date and no count.
func (w Winner) Provisional() bool { return w.Trials == 0 && w.At.IsZero() }

// Unchecked reports whether the winner has passed screening only. Release 0.2.0 stored such winners.
func (w Winner) Unchecked() bool { return w.Provisional() && !w.Checked }

// Problem sums up one problem on one kind of card, so that listing a store never reads its trials.
type Problem struct {
	Key    parammap.Key    `json:"-"`
	GPU    parammap.GPU    `json:"gpu"`
	Values parammap.Values `json:"values"`
	Name   string          `json:"name"`
	Count  int64           `json:"count"`
	Origin string          `json:"origin,omitempty"` // the kernel's built-in name or its manifest's path
	Rules  *parammap.Rules `json:"-"`                // nil for a replay of an unknown kernel
	Layout int64           `json:"layout,omitempty"`
	Build  Build           `json:"build"` // of the latest tune
	Flops  float64         `json:"flops,omitempty"`
	Bytes  float64         `json:"bytes,omitempty"`
	Uses   []Use           `json:"uses,omitempty"`  // an Update adds to them
	Ended  Ending          `json:"ended,omitempty"` // empty while the search goes on, or if it was interrupted

	Restriction string `json:"restriction,omitempty"` // the values to which the latest search kept parameters, as --set takes them
	Error       string `json:"error,omitempty"`       // that stopped the latest search before it had a winner

	// The store keeps the rest, and ignores what an Update says of them.

	Trials int     `json:"trials"` // of Build, as are Failed and Best
	Failed int     `json:"failed"`
	Best   *Trial  `json:"best,omitempty"`
	Winner *Winner `json:"winner,omitempty"` // it may be from an earlier build
	// Reserves are other winners that merges have brought, latest first. One takes Winner's place if
	// that turns out to fail, or to be of other source than the kernel has.
	Reserves []*Winner `json:"reserves,omitempty"`
	Updated  time.Time `json:"updated"` // when a tune last changed anything
}

// Ending is why a search stopped.
type Ending string

// The first two are a search's own end, and the others a budget's.
const (
	Converged   Ending = "converged" // it had stopped improving
	Exhausted   Ending = "exhausted" // no config was left to try
	OutOfTrials Ending = "trials"
	OutOfTime   Ending = "time"
)

// Stale reports whether the problem has a winner from another build than its latest.
func (p Problem) Stale() bool { return p.Winner != nil && p.Winner.Build != p.Build }

// StoppedBy returns the error that left the problem with no winner, or "". A merge may have brought a winner since.
func (p Problem) StoppedBy() string {
	if p.Winner != nil {
		return ""
	}
	return p.Error
}

// Update is news of one problem.
type Update struct {
	Problem Problem
	Trials  []Trial // of Problem.Build; a config that is already stored is replaced
	Winner  *Winner // nil leaves the winner as it is, unless one of Trials shows that it fails
}
