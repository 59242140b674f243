package paramstore

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Version is the format of the stores that this package writes, and the newest that it reads.
const Version = 2

// Errors that Open and the methods of Store wrap. A missing store is fs.ErrNotExist.
var (
	ErrNotStore = errors.New("not a tuna store")
	ErrDamaged  = errors.New("the store is damaged")
	ErrNewer    = errors.New("the store is from a newer version of tuna")
	ErrInUse    = errors.New("the store is in use")
)

func damaged(cause error) error { return input.Errorf("%w (%w)", ErrDamaged, cause) }

// lockTimeout is how long a call waits for another process's call to end.
const lockTimeout = 30 * time.Second

type access int

const (
	reading access = iota
	writing
)

// create builds an empty store beside path and renames it, so that a kill leaves none or a whole one.
func create(path string) error {
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }()
	db, err := bolt.Open(draft.Name(), 0, nil)
	if err != nil {
		return err
	}
	db.AllocSize = 0
	if err := errors.Join(db.Update(initialize), db.Close()); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}

func initialize(tx *bolt.Tx) error {
	for _, name := range []string{metaBucket, problemsBucket, rulesBucket, trialsBucket} {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	meta := tx.Bucket([]byte(metaBucket))
	return errors.Join(meta.Put(versionKey, []byte(strconv.Itoa(Version))), meta.Put(summaryKey, encodeSummary(nil)))
}

// transact opens the file for one transaction.
func transact(path string, mode access, work func(*txn) error) (err error) {
	file, err := openLocked(path, mode)
	if err != nil {
		return err
	}
	// bbolt trusts the pages that it maps, so damage shows as a panic or a memory fault. After one, the
	// DB cannot even be closed.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) // the mapping would keep the lock alive
			_ = file.Close()
			err = damaged(fmt.Errorf("%.200v", cause))
		}
	}()
	db, err := openBolt(file, mode)
	if err != nil {
		return err
	}
	run := db.View
	if mode == writing {
		run = db.Update
	}
	err = run(func(tx *bolt.Tx) error {
		t, err := begin(file, tx)
		if err != nil {
			return err
		}
		if mode == writing {
			return t.write(work)
		}
		return work(t)
	})
	return errors.Join(err, db.Close())
}

// openBolt takes the file over: it is closed with the DB, or on an error.
func openBolt(file *os.File, mode access) (*bolt.DB, error) {
	db, err := bolt.Open(file.Name(), 0, &bolt.Options{
		ReadOnly:     mode == reading,
		NoStatistics: true,
		OpenFile:     func(string, int, fs.FileMode) (*os.File, error) { return file, nil },
	})
	switch {
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrVersionMismatch):
		return nil, input.Errorf("%w", ErrNotStore)
	case errors.Is(err, bolterrors.ErrChecksum):
		return nil, damaged(err)
	case err != nil:
		return nil, err
	}
	db.AllocSize = 0 // grow by what is needed, not by 16 MiB
	return db, nil
}

// openLocked takes bbolt's lock for it. bbolt itself tries every 50 ms, which can miss every gap
// between a tune's commits.
//
// NFS gives a shared lock only on a file that is open for reading, and an exclusive one only on a file
// that is open for writing.
func openLocked(path string, mode access) (*os.File, error) {
	if err := checkHeader(path); err != nil {
		return nil, err
	}
	flag, lock := os.O_RDONLY, syscall.LOCK_SH
	if mode == writing {
		flag, lock = os.O_RDWR, syscall.LOCK_EX
	}
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	for start := time.Now(); time.Since(start) < lockTimeout; time.Sleep(time.Millisecond) {
		err := syscall.Flock(int(file.Fd()), lock|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return file, nil // bbolt meets any other error again, and reports it
		}
	}
	_ = file.Close()
	return nil, fmt.Errorf("%w: another process has held it for %v", ErrInUse, lockTimeout)
}

// checkHeader tells a store that was cut very short from some other file, which bbolt does not.
func checkHeader(path string) error {
	const leastSize = 4 * 4096 // the four pages of a new bbolt file
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return input.Errorf("%w", fs.ErrNotExist)
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return input.Errorf("%w: it is not a file", ErrNotStore)
	case info.Size() >= leastSize:
		return nil
	case info.Size() == 0:
		return input.Errorf("%w: it is empty", ErrNotStore)
	}
	if !IsStore(path) {
		return input.Errorf("%w", ErrNotStore)
	}
	return input.Errorf("%w: it is truncated to %d bytes", ErrDamaged, info.Size())
}

// IsStore reports whether a file begins as a store does, be it whole or damaged.
func IsStore(path string) bool {
	const (
		magic   = "\xed\xda\x0c\xed"
		magicAt = 16
	)
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	found := make([]byte, len(magic))
	_, err = file.ReadAt(found, magicAt)
	return err == nil && string(found) == magic
}

// begin reads the store's version and totals.
func begin(file *os.File, tx *bolt.Tx) (*txn, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() < tx.Size() {
		return nil, input.Errorf("%w: it is truncated to %d bytes of %d", ErrDamaged, info.Size(), tx.Size())
	}
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil {
		return nil, input.Errorf("%w: it is another program's bbolt file", ErrNotStore)
	}
	version, err := strconv.Atoi(string(meta.Get(versionKey)))
	if err != nil || version < 1 {
		return nil, input.Errorf("%w: it has no version", ErrDamaged)
	}
	if version > Version {
		return nil, input.Errorf("%w (format %d; this one reads up to %d): upgrade tuna", ErrNewer, version, Version)
	}
	t := &txn{bolt: tx, file: file, version: version, totals: map[string]total{}, rulesHashes: map[*parammap.Rules]string{nil: ""}}
	if version > 1 {
		s, err := decodeSummary(meta.Get(summaryKey))
		if err != nil {
			return nil, damaged(fmt.Errorf("its summary: %w", err))
		}
		maps.Copy(t.totals, s.Totals)
	}
	return t, nil
}

// write does work that changes the store, and leaves the store in today's version with its totals right.
func (t *txn) write(work func(*txn) error) error {
	if t.version < Version {
		if err := t.upgrade(); err != nil {
			return err
		}
	}
	if err := work(t); err != nil {
		return err
	}
	return t.bolt.Bucket([]byte(metaBucket)).Put(summaryKey, encodeSummary(t.totals))
}
