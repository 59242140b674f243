package paramstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tuna-autotuner/tuna/internal/input"
)

// Version is the format of the stores that this package writes, and the newest that it reads.
const Version = 1

// Errors that Open and the methods of Store wrap. A missing store is fs.ErrNotExist.
var (
	ErrNotStore = errors.New("not a tuna store")
	ErrDamaged  = errors.New("the store is damaged")
	ErrNewer    = errors.New("the store is from a newer version of tuna")
	ErrInUse    = errors.New("the store is in use")
)

// The top-level buckets. Trials are nested by problem, build and parameter names.
var (
	metaBucket     = []byte("tuna")
	problemsBucket = []byte("problems")
	rulesBucket    = []byte("rules")
	trialsBucket   = []byte("trials")
	versionKey     = []byte("version")
)

// patience is how long a call waits for another process's call to end.
const patience = 30 * time.Second

// create builds an empty store beside path and renames it, so that a kill leaves none or a whole one.
func create(path string) error {
	draft := path + ".new"
	_ = os.Remove(draft) // what a kill left
	defer func() { _ = os.Remove(draft) }()
	db, err := bolt.Open(draft, 0o666, nil)
	if err != nil {
		return err
	}
	db.AllocSize = 0
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{metaBucket, problemsBucket, rulesBucket, trialsBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(versionKey, []byte(strconv.Itoa(Version)))
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// transact opens the file for one transaction. bbolt trusts the pages that it maps, so damage shows
// as a panic or a memory fault, after which the DB cannot even be closed.
func transact(path string, write bool, f func(*bolt.Tx) error) (err error) {
	var file *os.File
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) // the mapping would keep the lock alive
			_ = file.Close()
			err = input.Errorf("%w (%.200v)", ErrDamaged, cause)
		}
	}()
	db, err := bolt.Open(path, 0, &bolt.Options{
		ReadOnly: !write, NoStatistics: true,
		OpenFile: func(path string, flag int, _ fs.FileMode) (_ *os.File, err error) {
			file, err = openLocked(path, flag&^os.O_CREATE, write)
			return file, err
		},
	})
	switch {
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrVersionMismatch):
		return input.Errorf("%w", ErrNotStore)
	case errors.Is(err, bolterrors.ErrChecksum):
		return input.Errorf("%w (%w)", ErrDamaged, err)
	case err != nil:
		return err
	}
	db.AllocSize = 0 // grow by what is needed, not by 16 MiB
	run := db.View
	if write {
		run = db.Update
	}
	err = run(func(tx *bolt.Tx) error {
		if err := check(file, tx); err != nil {
			return err
		}
		return f(tx)
	})
	return errors.Join(err, db.Close())
}

// openLocked takes bbolt's lock for it. bbolt itself tries every 50 ms, which can miss every gap
// between a tune's commits.
func openLocked(path string, flag int, write bool) (*os.File, error) {
	if err := checkHeader(path); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	how := syscall.LOCK_SH
	if write {
		how = syscall.LOCK_EX
	}
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		if err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return file, nil // bbolt meets any other error again, and reports it
		}
	}
	return nil, errors.Join(fmt.Errorf("%w: another process has held it for %v", ErrInUse, patience), file.Close())
}

// checkHeader tells a store that was cut very short from some other file, which bbolt does not.
func checkHeader(path string) error {
	const magic, magicAt, leastPages = "\xed\xda\x0c\xed", 16, 4
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return input.Errorf("%w", fs.ErrNotExist)
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return input.Errorf("%w: it is not a file", ErrNotStore)
	case info.Size() >= leastPages*4096:
		return nil
	case info.Size() == 0:
		return input.Errorf("%w: it is empty", ErrNotStore)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if len(data) < magicAt+len(magic) || string(data[magicAt:magicAt+len(magic)]) != magic {
		return input.Errorf("%w", ErrNotStore)
	}
	return input.Errorf("%w: it is truncated to %d bytes", ErrDamaged, len(data))
}

func check(file *os.File, tx *bolt.Tx) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return input.Errorf("%w: it is truncated to %d bytes of %d", ErrDamaged, info.Size(), tx.Size())
	}
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return input.Errorf("%w: it is another program's bbolt file", ErrNotStore)
	}
	version, err := strconv.Atoi(string(meta.Get(versionKey)))
	if err != nil {
		return input.Errorf("%w: it has no version", ErrDamaged)
	}
	if version > Version {
		return input.Errorf("%w (format %d; this one reads up to %d): upgrade tuna", ErrNewer, version, Version)
	}
	return nil
}
