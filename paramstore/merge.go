package paramstore

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Merge adds stores and param maps to the store at target, which it creates if need be. It only
// reads the sources, and on any error leaves the target as it was.
//
// Neither the order of the sources nor merging one twice makes a difference. Of two winners the one
// re-timed last stays, unless it is stale, clearly slower or from a busy card, or a later trial in any
// of the stores found that it fails. Of two trials of one config the later stays.
func Merge(target string, sources ...string) error {
	var opened []source
	for _, path := range sources {
		s, err := openSource(path)
		if err != nil {
			return err
		}
		if !sameFile(path, target) {
			opened = append(opened, s)
		}
	}
	return mergeInto(target, opened)
}

// source adds what it holds to a transaction of the target. Its errors name its own file.
type source func(target *txn) error

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func openSource(path string) (source, error) {
	s, err := Open(path, Options{ReadOnly: true})
	if err == nil {
		return func(target *txn) error { return s.viewTrials(target.mergeStore) }, nil
	}
	if !errors.Is(err, ErrNotStore) {
		return nil, err
	}
	m, err := parammap.Read(path)
	if errors.Is(err, parammap.ErrNotMap) {
		return nil, input.Errorf("%w; it is %w either", err, ErrNotStore)
	}
	if err != nil {
		return nil, err
	}
	return func(target *txn) error { return target.mergeMap(m) }, nil
}

func mergeInto(target string, sources []source) (err error) {
	_, statErr := os.Stat(target)
	s, err := Open(target, Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	var sourceErr error // kept apart, since update would put the target's name on it
	createdHere := false
	err = s.update(func(t *txn) error {
		// Another process may have made and filled the store before this one had the lock.
		first, _ := t.bucket(problemsBucket).bolt.Cursor().First()
		createdHere = statErr != nil && first == nil
		for _, addTo := range sources {
			sourceErr = addTo(t)
			if sourceErr != nil {
				return sourceErr
			}
		}
		return nil
	})
	if err != nil && createdHere {
		_ = os.Remove(s.path)
	}
	return cmp.Or(sourceErr, err)
}

func (t *txn) mergeMap(m *parammap.Map) error {
	for i := range m.Entries {
		e := &m.Entries[i]
		if err := t.mergeRecord(record{Problem: problemOf(e, m.Kernels[e.Kernel])}); err != nil {
			return err
		}
	}
	return nil
}

func (t *txn) mergeStore(from *txn) error {
	records, err := from.records()
	if err != nil {
		return err
	}
	for _, r := range records {
		id := encodeKey(r.Key)
		builds := from.bucket(trialsBucket).child(id)
		for _, build := range builds.childNames() {
			into, err := t.bucket(trialsBucket).createChild(id, build)
			if err != nil {
				return err
			}
			if err := mergeTrials(into, builds.child(build)); err != nil {
				return err
			}
		}
		if err := t.mergeRecord(r); err != nil {
			return err
		}
	}
	return nil
}

// mergeTrials joins two builds' buckets.
func mergeTrials(into, from bucket) error {
	if err := into.bolt.SetSequence(max(into.bolt.Sequence(), from.bolt.Sequence())); err != nil {
		return err
	}
	for _, heading := range from.childNames() {
		b, err := into.createChild(heading)
		if err != nil {
			return err
		}
		names := gjson.ParseBytes(heading).Array()
		err = from.child(heading).forEach(func(key, data []byte) error {
			if _, err := decodeTrial(names, key, data); err != nil {
				return err
			}
			return mergeTrial(b, key, data)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// mergeTrial keeps the later failure, the earlier place in the order, and the later outcome. Each begins
// with a big-endian time, so their bytes compare as they do.
func mergeTrial(b bucket, key, data []byte) error {
	old, err := b.get(key)
	if err != nil {
		return err
	}
	if old != nil {
		failed := max(string(old[failedAt:orderAt]), string(data[failedAt:orderAt]))
		order := min(string(old[orderAt:timeAt]), string(data[orderAt:timeAt]))
		outcome := max(string(old[timeAt:]), string(data[timeAt:]))
		data = []byte(failed + order + outcome)
	}
	if bytes.Equal(old, data) {
		return nil
	}
	return b.put(key, data)
}

// mergeRecord must follow the problem's trials, which it counts and judges the winners by.
func (t *txn) mergeRecord(incoming record) error {
	old, found, err := t.getRecord(incoming.Key)
	if err != nil {
		return err
	}
	r, err := t.newRecord(incoming.Problem)
	if err != nil {
		return err
	}
	if found && compareTunes(old, r) > 0 {
		r = old
	}
	r.Uses = joinUses(old.Uses, incoming.Uses)
	if err := t.chooseWinner(&r, slices.Concat(old.candidates(), incoming.candidates())); err != nil {
		return err
	}
	if err := t.recount(&r); err != nil {
		return err
	}
	return t.putRecord(r)
}

// compareTunes orders two records of one problem by when they were tuned. One that knows its build comes last.
func compareTunes(a, b record) int {
	a.Uses, b.Uses = nil, nil // which depend on what has been merged so far
	if a.Build != b.Build && a.Build == unknownBuild {
		return -1
	}
	if a.Build != b.Build && b.Build == unknownBuild {
		return 1
	}
	return cmp.Or(a.Updated.Compare(b.Updated), bytes.Compare(a.description(), b.description()))
}
