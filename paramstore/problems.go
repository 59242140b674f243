package paramstore

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// record is a Problem as it is stored. Its rules are stored once, under their hash.
type record struct {
	Problem
	RulesHash string `json:"rules,omitempty"`
}

func encodeKey(k parammap.Key) []byte {
	return fmt.Appendf(nil, "%q %d %q %q %t", k.GPU, k.SMs, k.Kernel, k.Problem, k.Replayed)
}

func encodeBuild(b Build) []byte { return fmt.Appendf(nil, "%q %q", b.Source, b.NVRTC) }

func damaged(err error) error { return input.Errorf("%w (%w)", ErrDamaged, err) }

func readProblems(tx *bolt.Tx) (problems []Problem, err error) {
	rules := map[string]*parammap.Rules{"": nil}
	err = tx.Bucket(problemsBucket).ForEach(func(id, data []byte) error {
		var r record
		k := &r.Key
		_, err := fmt.Sscanf(string(id), "%q %d %q %q %t", &k.GPU, &k.SMs, &k.Kernel, &k.Problem, &k.Replayed)
		if err = errors.Join(err, json.Unmarshal(data, &r)); err != nil {
			return damaged(err)
		}
		var known bool
		if r.Rules, known = rules[r.RulesHash]; !known {
			if err := json.Unmarshal(tx.Bucket(rulesBucket).Get([]byte(r.RulesHash)), &r.Rules); err != nil {
				return damaged(err)
			}
			rules[r.RulesHash] = r.Rules
		}
		problems = append(problems, r.Problem)
		return nil
	})
	return problems, err
}

// writer changes problems within one transaction.
type writer struct {
	tx     *bolt.Tx
	hashes map[*parammap.Rules]string
}

func newWriter(tx *bolt.Tx) writer { return writer{tx, map[*parammap.Rules]string{nil: ""}} }

// get returns the zero record for a problem that is not stored.
func (w writer) get(key parammap.Key) (r record, err error) {
	if data := w.tx.Bucket(problemsBucket).Get(encodeKey(key)); data != nil {
		if err := json.Unmarshal(data, &r); err != nil {
			return r, damaged(err)
		}
	}
	r.Key = key
	return r, nil
}

func (w writer) put(r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return w.tx.Bucket(problemsBucket).Put(encodeKey(r.Key), data)
}

// record stores p's rules if they are new, and returns p as it is to be stored.
func (w writer) record(p Problem) (record, error) {
	p.Flops, p.Bytes = finite(p.Flops), finite(p.Bytes)
	if hash, known := w.hashes[p.Rules]; known {
		return record{p, hash}, nil
	}
	data, err := json.Marshal(p.Rules)
	if err != nil {
		return record{}, err
	}
	sum := sha256.Sum256(data)
	hash := hex.EncodeToString(sum[:12])
	if bucket := w.tx.Bucket(rulesBucket); bucket.Get([]byte(hash)) == nil {
		err = bucket.Put([]byte(hash), data)
	}
	w.hashes[p.Rules] = hash
	return record{p, hash}, err
}

// description is the text of all that a tune says of a problem, as against what it finds.
func (r record) description() []byte {
	r.Trials, r.Failed, r.Best, r.Winner, r.Updated = 0, 0, nil, nil, time.Time{}
	data, _ := json.Marshal(r) // put reports what cannot be encoded
	return data
}

func (w writer) apply(u Update, now time.Time) error {
	old, err := w.get(u.Problem.Key)
	if err != nil {
		return err
	}
	r, err := w.record(u.Problem)
	if err != nil {
		return err
	}
	if len(u.Trials) == 0 && u.Winner == nil && bytes.Equal(r.description(), old.description()) {
		return nil
	}
	r.Trials, r.Failed, r.Best, r.Winner, r.Updated = old.Trials, old.Failed, old.Best, old.Winner, now
	if u.Winner != nil {
		r.Winner = u.Winner.storable()
	}
	bucket, err := createNested(w.tx.Bucket(trialsBucket), encodeKey(r.Key), encodeBuild(r.Build))
	if err != nil {
		return err
	}
	recount := r.Build != old.Build
	for _, t := range u.Trials {
		replaced, err := putTrial(bucket, t, now)
		if err != nil {
			return err
		}
		recount = recount || replaced
		r.count(t)
		if u.Winner == nil && t.Failure != "" && r.Winner != nil && !r.Stale() && t.Config.String() == r.Winner.Config.String() {
			r.Winner = nil
		}
	}
	if recount {
		if err := r.recount(bucket); err != nil {
			return err
		}
	}
	return w.put(r)
}

func (p *Problem) count(t Trial) {
	p.Trials++
	if t.Failure != "" {
		p.Failed++
	} else if finite(t.TimeUS) > 0 && (p.Best == nil || t.TimeUS < p.Best.TimeUS) {
		t.RelError, t.At = finite(t.RelError), t.At.UTC()
		p.Best = &t
	}
}

func (p *Problem) recount(bucket *bolt.Bucket) error {
	trials, err := readTrials(bucket)
	p.Trials, p.Failed, p.Best = 0, 0, nil
	for _, t := range trials {
		p.count(t)
	}
	return err
}

func (w Winner) storable() *Winner {
	for _, figure := range []*float64{&w.TimeUS, &w.Noise, &w.RelError, &w.DefaultUS, &w.CublasUS} {
		*figure = finite(*figure)
	}
	w.At = w.At.UTC()
	return &w
}

// finite turns what JSON cannot hold into 0, which means unknown.
func finite(v float64) float64 {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return 0
	}
	return v
}
