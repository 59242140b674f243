package paramstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	bolt "go.etcd.io/bbolt"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Store is a file of trials and winners. It is safe for concurrent use.
type Store struct {
	name, path string       // as it was given, and with links followed
	writer     *flock.Flock // nil if read-only
	mu         sync.RWMutex
}

// Options says how to open a store.
type Options struct {
	ReadOnly bool // never create the store, and let a writer work beside this reader
}

// Open checks the store at path. Unless it is ReadOnly, it creates a store where there is no file
// or an empty one, and fails at once with ErrInUse if the store has another writer.
func Open(path string, o Options) (*Store, error) {
	s := &Store{name: path, path: path}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		s.path = target
	}
	if o.ReadOnly || !vacant(s.path) {
		if err := s.view(func(*bolt.Tx) error { return nil }); err != nil {
			return nil, err
		}
	}
	if o.ReadOnly {
		return s, nil
	}
	s.writer = flock.New(s.path+".lock", flock.SetPermissions(0o666))
	locked, err := s.writer.TryLock()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = input.Errorf("its folder does not exist")
	case err == nil && !locked:
		err = fmt.Errorf("%w by another tune, merge or forget; wait for it, or use another store and merge the two", ErrInUse)
	case err == nil && vacant(s.path):
		err = create(s.path)
	case err == nil:
		err = transact(s.path, false, func(tx *bolt.Tx) error { return checkPages(tx, s.path) })
	}
	if err != nil {
		return nil, errors.Join(s.named(err), s.Close())
	}
	return s, nil
}

func vacant(path string) bool {
	info, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0
}

// Close lets another writer in.
func (s *Store) Close() error {
	if s.writer == nil {
		return nil
	}
	return s.writer.Close()
}

func (s *Store) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.name, err)
}

func (s *Store) view(f func(*bolt.Tx) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.named(transact(s.path, false, f))
}

func (s *Store) update(f func(*bolt.Tx) error) error {
	if s.writer == nil || !s.writer.Locked() {
		return s.named(errors.New("the store is not open for writing"))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.named(transact(s.path, true, f))
}

// Problems returns every problem, in the order of their keys. Those of one kernel share their Rules.
func (s *Store) Problems() (problems []Problem, err error) {
	err = s.view(func(tx *bolt.Tx) (err error) {
		problems, err = readProblems(tx)
		return err
	})
	slices.SortFunc(problems, func(a, b Problem) int { return a.Key.Compare(b.Key) })
	return problems, err
}

// Trials returns a problem's trials with one build, in the order in which they were first stored.
func (s *Store) Trials(key parammap.Key, build Build) (trials []Trial, err error) {
	err = s.view(func(tx *bolt.Tx) (err error) {
		trials, err = readTrials(nested(tx.Bucket(trialsBucket), encodeKey(key), encodeBuild(build)))
		return err
	})
	return trials, err
}

// Commit stores all of the updates, or none of them.
func (s *Store) Commit(updates ...Update) error {
	return s.update(func(tx *bolt.Tx) error {
		w := newWriter(tx)
		for _, u := range updates {
			if err := w.apply(u, time.Now().UTC()); err != nil {
				return err
			}
		}
		return nil
	})
}

// Forget drops problems, with their winners and the trials of every build.
func (s *Store) Forget(keys ...parammap.Key) error {
	return s.update(func(tx *bolt.Tx) error {
		for _, key := range keys {
			id, trials := encodeKey(key), tx.Bucket(trialsBucket)
			if trials.Bucket(id) != nil {
				if err := trials.DeleteBucket(id); err != nil {
					return damaged(err)
				}
			}
			if err := tx.Bucket(problemsBucket).Delete(id); err != nil {
				return err
			}
		}
		return nil
	})
}
