package paramstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Store is a file of trials and winners. It is safe for concurrent use.
type Store struct {
	name       string       // as it was given
	path       string       // with links followed, so that every name of a store leads to one lock
	writerLock *flock.Flock // nil if read-only
	mu         sync.RWMutex

	trialsVerified atomic.Bool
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
	// This comes first so that a file which is no store gets no lock file beside it.
	if o.ReadOnly || !vacant(s.path) {
		if err := s.view(func(t *txn) error { return t.verify(!o.ReadOnly) }); err != nil {
			return nil, err
		}
	}
	s.trialsVerified.Store(!o.ReadOnly)
	if o.ReadOnly {
		return s, nil
	}
	if err := s.becomeWriter(); err != nil {
		return nil, errors.Join(s.named(err), s.Close())
	}
	return s, nil
}

func (s *Store) becomeWriter() error {
	// NFS needs the lock file open for writing. Another user's may allow only reading, which does on a local disk.
	locked, err := s.tryLock(os.O_RDWR)
	if errors.Is(err, fs.ErrPermission) {
		locked, err = s.tryLock(os.O_RDONLY)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return input.Errorf("its folder does not exist")
	case err != nil:
		return err
	case !locked:
		return fmt.Errorf("%w by another tune, merge or forget; wait for it, or use another store and merge the two", ErrInUse)
	case vacant(s.path):
		return create(s.path)
	}
	return nil
}

func (s *Store) tryLock(flag int) (bool, error) {
	s.writerLock = flock.New(s.path+".lock", flock.SetFlag(os.O_CREATE|flag), flock.SetPermissions(0o666))
	return s.writerLock.TryLock()
}

// vacant reports whether a store can be created at path with nothing lost.
func vacant(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return info.Mode().IsRegular() && info.Size() == 0
}

// Close lets another writer in.
func (s *Store) Close() error {
	if s.writerLock == nil {
		return nil
	}
	return s.writerLock.Close()
}

func (s *Store) named(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, ErrDamaged) {
		return printable.Errorf("%s: %w; to keep the rest, run: tuna merge --salvage --db NEW.db %[1]s", s.name, err)
	}
	return printable.Errorf("%s: %w", s.name, err)
}

func (s *Store) view(work func(*txn) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.named(transact(s.path, reading, work))
}

// viewTrials is view for work that reads trials, which a read-only Open leaves unchecked.
func (s *Store) viewTrials(work func(*txn) error) error {
	return s.view(func(t *txn) error {
		if !s.trialsVerified.Load() {
			if err := t.verify(true); err != nil {
				return err
			}
			s.trialsVerified.Store(true)
		}
		return work(t)
	})
}

func (s *Store) update(work func(*txn) error) error {
	if s.writerLock == nil || !s.writerLock.Locked() {
		return s.named(errors.New("the store is not open for writing"))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.named(transact(s.path, writing, work))
}

// Problems returns every problem, in the order of their keys. Those of one kernel share their Rules.
func (s *Store) Problems() ([]Problem, error) {
	var problems []Problem
	err := s.view(func(t *txn) error {
		records, err := t.records()
		for _, r := range records {
			problems = append(problems, r.Problem)
		}
		return err
	})
	slices.SortFunc(problems, func(a, b Problem) int { return a.Key.Compare(b.Key) })
	return problems, err
}

// Trials returns a problem's trials with one build, in the order in which they were first stored.
func (s *Store) Trials(key parammap.Key, build Build) (trials []Trial, err error) {
	err = s.viewTrials(func(t *txn) (err error) {
		trials, err = readTrials(t.trialsOf(key, build))
		return err
	})
	return trials, err
}

// Commit stores all of the updates, or none of them.
func (s *Store) Commit(updates ...Update) error {
	return s.update(func(t *txn) error {
		for _, u := range updates {
			if err := t.apply(u, time.Now().UTC()); err != nil {
				return err
			}
		}
		return nil
	})
}

// Forget drops problems, with their winners and the trials of every build.
func (s *Store) Forget(keys ...parammap.Key) error {
	return s.update(func(t *txn) error {
		for _, key := range keys {
			if err := t.bucket(trialsBucket).deleteChild(encodeKey(key)); err != nil {
				return err
			}
			if err := t.bucket(problemsBucket).delete(encodeKey(key)); err != nil {
				return err
			}
		}
		return nil
	})
}
