package paramstore

import (
	"bytes"
	"cmp"
	"slices"
	"time"
)

func (t *txn) apply(u Update, now time.Time) error {
	old, _, err := t.getRecord(u.Problem.Key)
	if err != nil {
		return err
	}
	r, err := t.newRecord(u.Problem)
	if err != nil {
		return err
	}
	r.Uses = joinUses(old.Uses, r.Uses)
	// A tune with nothing to do must not change Updated, by which merges and maps choose.
	if len(u.Trials) == 0 && u.Winner == nil && bytes.Equal(r.description(), old.description()) {
		return nil
	}
	r = r.withFindingsOf(old)
	r.Updated = now

	replaced, err := t.addTrials(&r, u.Trials, now)
	if err != nil {
		return err
	}
	if replaced || r.Build != old.Build {
		if err := t.recount(&r); err != nil {
			return err
		}
	}
	if u.Winner != nil {
		r.Winner = storable(*u.Winner)
		r.Reserves = nil
	} else if r.Build != old.Build || winnerFails(r.Problem, u.Trials) {
		if err := t.chooseWinner(&r, r.candidates()); err != nil {
			return err
		}
	}
	return t.putRecord(r)
}

// addTrials counts each trial as new, so the record needs a recount if any replaced another.
func (t *txn) addTrials(r *record, trials []Trial, now time.Time) (anyReplaced bool, err error) {
	build, err := t.bucket(trialsBucket).createChild(encodeKey(r.Key), encodeBuild(r.Build))
	if err != nil {
		return false, err
	}
	for _, trial := range trials {
		replaced, err := putTrial(build, trial, failureTime(r.Problem, trial, now), now)
		if err != nil {
			return false, err
		}
		anyReplaced = anyReplaced || replaced
		r.count(trial)
	}
	return anyReplaced, nil
}

func winnerFails(p Problem, trials []Trial) bool {
	return slices.ContainsFunc(trials, func(t Trial) bool { return failsWinner(p, t) })
}

func failsWinner(p Problem, t Trial) bool {
	return t.Failure != "" && p.Winner != nil && t.Config.String() == p.Winner.Config.String()
}

// failureTime is zero for a trial that worked. A failure of the stored winner counts as later than the
// winner, whatever the clock of the machine that found it says.
func failureTime(p Problem, t Trial, now time.Time) time.Time {
	if t.Failure == "" {
		return time.Time{}
	}
	at := cmp.Or(t.At, now)
	if failsWinner(p, t) && !at.After(p.Winner.At) {
		return p.Winner.At.Add(time.Nanosecond)
	}
	return at
}

func storable(w Winner) *Winner {
	for _, figure := range []*float64{&w.TimeUS, &w.Noise, &w.RelError, &w.DefaultUS, &w.CublasUS} {
		*figure = finite(*figure)
	}
	w.At = w.At.UTC()
	return &w
}
