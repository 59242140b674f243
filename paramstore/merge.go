package paramstore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"github.com/tidwall/gjson"
	bolt "go.etcd.io/bbolt"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Merge adds stores and param maps to the store at target, which it creates if need be. It only
// reads the sources, and on any error leaves the target as it was.
//
// Every choice between two records is the greater under a total order, so neither the order of the
// sources nor merging one twice makes a difference. Of two winners the one re-timed last stays, and
// on a tie the one whose config sorts first. Of two trials of one config the later stays.
func Merge(target string, sources ...string) (err error) {
	var merges []func(writer) error
	targetInfo, missing := os.Stat(target)
	for _, path := range sources {
		merge, err := openSource(path)
		if err != nil {
			return err
		}
		if info, _ := os.Stat(path); !os.SameFile(info, targetInfo) {
			merges = append(merges, merge)
		}
	}
	s, err := Open(target, Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	var fault error // a source's, which must not bear the target's name
	untouched := false
	err = s.update(func(tx *bolt.Tx) error {
		first, _ := tx.Bucket(problemsBucket).Cursor().First()
		untouched = first == nil
		for i := 0; i < len(merges) && fault == nil; i++ {
			fault = merges[i](newWriter(tx))
		}
		return fault
	})
	if err != nil && missing != nil && untouched {
		_ = os.Remove(s.path)
	}
	return cmp.Or(fault, err)
}

func openSource(path string) (merge func(writer) error, err error) {
	s, err := Open(path, Options{ReadOnly: true})
	if err == nil {
		return func(w writer) error { return s.view(w.mergeStore) }, nil
	} else if !errors.Is(err, ErrNotStore) {
		return nil, err
	}
	m, err := parammap.Read(path)
	if errors.Is(err, parammap.ErrNotMap) {
		return nil, input.Errorf("%w; it is %w either", err, ErrNotStore)
	} else if err != nil {
		return nil, err
	}
	return func(w writer) (err error) {
		for i := 0; i < len(m.Entries) && err == nil; i++ {
			err = w.mergeProblem(problemOf(&m.Entries[i], m.Kernels[m.Entries[i].Kernel]))
		}
		return err
	}, nil
}

func (w writer) mergeStore(source *bolt.Tx) error {
	problems, err := readProblems(source)
	if err != nil {
		return err
	}
	for _, p := range problems {
		id := encodeKey(p.Key)
		if builds := source.Bucket(trialsBucket).Bucket(id); builds != nil {
			err = builds.ForEachBucket(func(name []byte) error {
				into, err := createNested(w.tx.Bucket(trialsBucket), id, bytes.Clone(name))
				if err != nil {
					return err
				}
				return mergeTrials(into, builds.Bucket(name))
			})
		}
		if err = cmp.Or(err, w.mergeProblem(p)); err != nil {
			return err
		}
	}
	return nil
}

// mergeTrials joins two builds' buckets. What it stores is copied, as the source closes first.
func mergeTrials(into, from *bolt.Bucket) error {
	if err := into.SetSequence(max(into.Sequence(), from.Sequence())); err != nil {
		return err
	}
	return from.ForEachBucket(func(heading []byte) error {
		bucket, err := into.CreateBucketIfNotExists(bytes.Clone(heading))
		if err != nil {
			return err
		}
		names := gjson.ParseBytes(heading).Array()
		return from.Bucket(heading).ForEach(func(key, data []byte) error {
			if _, err := decodeTrial(names, key, data); err != nil {
				return err
			}
			old := bucket.Get(key)
			if old != nil {
				data = slices.Concat(slices.MinFunc([][]byte{old[:timeAt], data[:timeAt]}, bytes.Compare),
					slices.MaxFunc([][]byte{old[timeAt:], data[timeAt:]}, bytes.Compare))
			}
			if bytes.Equal(old, data) {
				return nil
			}
			return bucket.Put(bytes.Clone(key), bytes.Clone(data))
		})
	})
}

func (w writer) mergeProblem(p Problem) error {
	old, err := w.get(p.Key)
	if err != nil {
		return err
	}
	r, err := w.record(p)
	if err != nil {
		return err
	}
	stored := w.tx.Bucket(problemsBucket).Get(encodeKey(p.Key)) != nil
	if stored && cmp.Or(old.Updated.Compare(r.Updated), bytes.Compare(old.description(), r.description())) > 0 {
		r = old
	}
	r.Winner = laterWinner(old.Winner, p.Winner)
	if err := r.recount(nested(w.tx.Bucket(trialsBucket), encodeKey(r.Key), encodeBuild(r.Build))); err != nil {
		return err
	}
	return w.put(r)
}

func laterWinner(a, b *Winner) *Winner {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	textA, _ := json.Marshal(a)
	textB, _ := json.Marshal(b)
	// A map's copy of a winner has no card, and so gives way to the store's.
	if cmp.Or(a.At.Compare(b.At), cmp.Compare(b.Config.String(), a.Config.String()), cmp.Compare(a.Card, b.Card), bytes.Compare(textA, textB)) >= 0 {
		return a
	}
	return b
}
