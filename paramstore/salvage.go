package paramstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore/internal/pages"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Salvage is Merge for stores that may be damaged. It takes every record that is whole, and returns a
// line on each loss. A problem whose own record is lost keeps its trials, and has no winner.
func Salvage(target string, sources ...string) (losses []string, err error) {
	var opened []source
	for _, path := range sources {
		if sameFile(path, target) {
			return nil, input.Errorf("%s cannot be salvaged in place; give --db a new store", path)
		}
		lose := func(cause error) { losses = append(losses, fmt.Sprintf("%s: %v", path, cause)) }
		s, err := openForSalvage(path, lose)
		if err != nil {
			return nil, err
		}
		opened = append(opened, s)
	}
	err = mergeInto(target, opened)
	return slices.Compact(losses), err
}

func openForSalvage(path string, lose func(error)) (source, error) {
	file, err := openLocked(path, reading)
	if err != nil {
		return openSource(path) // which takes a map, or says what is wrong
	}
	defer file.Close()
	version, err := salvageVersion(file)
	if err != nil {
		return openSource(path)
	}
	return func(target *txn) error {
		s := salvager{target: target, version: version, lose: lose}
		if err := s.run(path); err != nil {
			return printable.Errorf("%s: %w", path, err)
		}
		return nil
	}, nil
}

// salvageVersion takes a store to be of today's version unless it plainly is not. The checksums then decide.
func salvageVersion(file io.ReaderAt) (int, error) {
	isStore := false
	meta := map[string][]byte{}
	err := pages.Walk(file, pages.Visitor{
		Enters: func(top string) bool {
			isStore = isStore || top == problemsBucket || top == trialsBucket
			return top == metaBucket
		},
		Record: func(_ pages.Path, key, value []byte) { meta[string(key)] = value },
		Damage: func(pages.Path, error) {},
	})
	if err != nil || !isStore {
		return 0, ErrNotStore
	}
	if s, err := decodeSummary(meta[string(summaryKey)]); err == nil && s.Version > Version {
		return 0, ErrNewer
	}
	if string(meta[string(versionKey)]) == "1" {
		return 1, nil
	}
	return Version, nil
}

// salvager merges trials as it meets them, and problems at the end, once their trials and rules are known.
type salvager struct {
	target  *txn
	version int
	lose    func(error)

	records     map[parammap.Key]record
	rulesByHash map[string]*parammap.Rules
	totals      map[string]total // of what was found
	expected    map[string]total
	targetErr   error
}

func (s *salvager) run(path string) error {
	file, err := openLocked(path, reading)
	if err != nil {
		return err
	}
	defer file.Close()
	s.records = map[parammap.Key]record{}
	s.rulesByHash = map[string]*parammap.Rules{}
	s.totals = map[string]total{}
	err = pages.Walk(file, pages.Visitor{
		Enters: func(string) bool { return true },
		Record: func(path pages.Path, key, stored []byte) {
			if err := s.take(path, key, stored); err != nil {
				s.lose(damageAt(path, key, err))
			}
		},
		Damage: func(path pages.Path, cause error) { s.lose(damageAt(path, nil, cause)) },
	})
	if err := errors.Join(err, s.targetErr); err != nil {
		return err
	}
	for _, top := range dataBuckets {
		if missing := s.expected[top].Records - s.totals[top].Records; missing > 0 {
			s.lose(fmt.Errorf("%d of its %d %s could not be read", missing, s.expected[top].Records, top))
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(s.records), parammap.Key.Compare) {
		r := s.records[key]
		r.Rules = s.rulesByHash[r.RulesHash]
		if err := s.target.mergeRecord(r); err != nil {
			return err
		}
	}
	return nil
}

// take returns why a record is lost, or nil.
func (s *salvager) take(path pages.Path, key, stored []byte) error {
	if len(path) == 0 {
		return errors.New("a bucket is garbled")
	}
	top := string(path[0])
	if top == metaBucket {
		if summary, err := decodeSummary(stored); err == nil {
			s.expected = summary.Totals
		}
		return nil
	}
	value, err := readValue(s.version, top, extend(0, path...), key, stored)
	if err != nil {
		return err
	}
	s.totals[top] = s.totals[top].add(stored, 1)
	switch {
	case top == problemsBucket:
		return s.takeProblem(key, value)
	case top == rulesBucket:
		return s.takeRules(key, value)
	case top == trialsBucket && len(path) == 4:
		return s.takeTrial(path[1], path[2], path[3], key, value)
	}
	return errors.New("it is out of place")
}

func (s *salvager) takeProblem(id, data []byte) error {
	key, err := decodeKey(id)
	if err != nil {
		return err
	}
	r := record{Problem: Problem{Key: key}}
	if err := json.Unmarshal(data, &r); err != nil {
		return err
	}
	s.records[key] = r
	return nil
}

func (s *salvager) takeRules(hash, data []byte) error {
	var r *parammap.Rules
	if err := json.Unmarshal(data, &r); err != nil {
		return err
	}
	s.rulesByHash[string(hash)] = r
	return nil
}

// takeTrial relies on the problems' bucket sorting before the trials'.
func (s *salvager) takeTrial(id, buildName, heading, values, data []byte) error {
	key, keyErr := decodeKey(id)
	build, buildErr := decodeBuild(buildName)
	_, trialErr := decodeTrial(gjson.ParseBytes(heading).Array(), values, data)
	if keyErr != nil || buildErr != nil || trialErr != nil {
		return errGarbledTrial
	}
	if _, found := s.records[key]; !found {
		problem, _ := rules.ParseValues(key.Problem) // a key is its canonical text
		gpu := parammap.GPU{Name: key.GPU, SMs: key.SMs}
		s.records[key] = record{Problem: Problem{Key: key, GPU: gpu, Values: problem, Build: build}}
	}
	b, err := s.target.bucket(trialsBucket).createChild(id, buildName, heading)
	if err == nil {
		err = mergeTrial(b, values, data)
	}
	if s.targetErr == nil {
		s.targetErr = err
	}
	return nil
}
