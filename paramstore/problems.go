package paramstore

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// record is a Problem as it is stored. Its rules are stored once, under their hash.
type record struct {
	Problem
	RulesHash string `json:"rules,omitempty"`
	FromStore string `json:"origin_from_store,omitempty"` // Origin, relative to the store's folder
}

// Names are quoted in keys, so that any text is safe in one.
const (
	keyFormat   = "%q %d %q %q %t"
	buildFormat = "%q %q"
)

func encodeKey(k parammap.Key) []byte {
	return fmt.Appendf(nil, keyFormat, k.GPU, k.SMs, k.Kernel, k.Problem, k.Replayed)
}

func decodeKey(data []byte) (k parammap.Key, err error) {
	_, err = fmt.Sscanf(string(data), keyFormat, &k.GPU, &k.SMs, &k.Kernel, &k.Problem, &k.Replayed)
	return k, err
}

func encodeBuild(b Build) []byte { return fmt.Appendf(nil, buildFormat, b.Source, b.NVRTC) }

func decodeBuild(data []byte) (b Build, err error) {
	_, err = fmt.Sscanf(string(data), buildFormat, &b.Source, &b.NVRTC)
	return b, err
}

// records returns every record, with its Rules.
func (t *txn) records() ([]record, error) {
	var records []record
	rulesByHash := map[string]*parammap.Rules{"": nil}
	err := t.bucket(problemsBucket).forEach(func(id, data []byte) error {
		key, err := decodeKey(id)
		if err != nil {
			return damaged(err)
		}
		r, err := t.decodeRecord(key, data)
		if err != nil {
			return err
		}
		if _, known := rulesByHash[r.RulesHash]; !known {
			rulesByHash[r.RulesHash], err = t.rules(r.RulesHash)
		}
		r.Rules = rulesByHash[r.RulesHash]
		records = append(records, r)
		return err
	})
	return records, err
}

func (t *txn) decodeRecord(key parammap.Key, data []byte) (record, error) {
	r := record{Problem: Problem{Key: key}}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, damaged(printable.Errorf("%s: %w", key, err))
	}
	r.Origin = t.currentOrigin(r)
	r.FromStore = ""
	return r, nil
}

func (t *txn) rules(hash string) (*parammap.Rules, error) {
	data, err := t.bucket(rulesBucket).get([]byte(hash))
	if err != nil {
		return nil, err
	}
	var rules *parammap.Rules
	if err := json.Unmarshal(data, &rules); err != nil {
		return nil, damaged(fmt.Errorf("a kernel's rules: %w", err))
	}
	return rules, nil
}

// getRecord leaves out the Rules, which a write never needs.
func (t *txn) getRecord(key parammap.Key) (r record, found bool, err error) {
	data, err := t.bucket(problemsBucket).get(encodeKey(key))
	if data == nil {
		return record{}, false, err
	}
	r, err = t.decodeRecord(key, data)
	return r, true, err
}

func (t *txn) putRecord(r record) error {
	r.FromStore = t.pathFromStore(r.Origin)
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return t.bucket(problemsBucket).put(encodeKey(r.Key), data)
}

// newRecord stores p's rules if they are new, and returns p as it is to be stored.
func (t *txn) newRecord(p Problem) (record, error) {
	p.Flops = finite(p.Flops)
	p.Bytes = finite(p.Bytes)
	hash, err := t.putRules(p.Rules)
	return record{Problem: p, RulesHash: hash}, err
}

func (t *txn) putRules(rules *parammap.Rules) (hash string, err error) {
	if hash, known := t.rulesHashes[rules]; known {
		return hash, nil
	}
	data, err := json.Marshal(rules)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(data)
	hash = hex.EncodeToString(sum[:12])
	t.rulesHashes[rules] = hash
	b := t.bucket(rulesBucket)
	stored, err := b.get([]byte(hash))
	if stored != nil || err != nil {
		return hash, err
	}
	return hash, b.put([]byte(hash), data)
}

// withFindingsOf returns r with what the store keeps by itself taken from another record.
func (r record) withFindingsOf(other record) record {
	r.Trials = other.Trials
	r.Failed = other.Failed
	r.Best = other.Best
	r.Winner = other.Winner
	r.Reserves = other.Reserves
	return r
}

// description is the text of all that a tune says of a problem, as against what it finds.
func (r record) description() []byte {
	r = r.withFindingsOf(record{})
	r.Updated = time.Time{}
	data, _ := json.Marshal(r) // putRecord reports what cannot be encoded
	return data
}

// count adds a trial to the record's summary.
func (r *record) count(t Trial) {
	r.Trials++
	if t.Failure != "" {
		r.Failed++
	} else if finite(t.TimeUS) > 0 && (r.Best == nil || t.TimeUS < r.Best.TimeUS) {
		t.RelError = finite(t.RelError)
		t.At = t.At.UTC()
		r.Best = &t
	}
}

// recount makes the record's summary afresh, from the trials of its build.
func (t *txn) recount(r *record) error {
	trials, err := readTrials(t.trialsOf(r.Key, r.Build))
	r.Trials = 0
	r.Failed = 0
	r.Best = nil
	for _, trial := range trials {
		r.count(trial)
	}
	return err
}

// finite turns what JSON cannot hold into 0, which means unknown.
func finite(v float64) float64 {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return 0
	}
	return v
}
