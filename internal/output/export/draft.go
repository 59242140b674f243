package export

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	draftPrefix = ".tuna-draft-"
	lockName    = "lock"
	// lockingTime is far longer than an export takes between making a draft and locking it.
	lockingTime = time.Minute
)

// draft is a hidden folder in which files are written before they are renamed into place. Its export
// holds a lock in it, so one whose lock is free was left by a kill, and the next export there removes it.
type draft struct {
	folder string
	lock   *flock.Flock
}

func newDraft(parent string) (*draft, error) {
	removeDeadDrafts(parent)
	folder, err := os.MkdirTemp(parent, draftPrefix)
	if err != nil {
		return nil, err
	}
	// The lock gets its name only once it is held. Where a file system has no locks, it never does.
	unnamed := filepath.Join(folder, lockName+".new")
	d := &draft{folder: folder, lock: flock.New(unnamed, flock.SetFlag(os.O_CREATE|os.O_RDWR))} // NFS needs it writable
	if locked, _ := d.lock.TryLock(); locked {
		if err := os.Rename(unnamed, filepath.Join(folder, lockName)); err != nil {
			d.remove()
			return nil, err
		}
	}
	return d, nil
}

// remove closes the lock first, since NFS cannot remove the folder of an open file.
func (d *draft) remove() {
	_ = d.lock.Close()
	_ = os.RemoveAll(d.folder)
}

// removeDeadDrafts ignores errors: another user's draft is no reason for this export to fail.
func removeDeadDrafts(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), draftPrefix) {
			continue
		}
		folder := filepath.Join(parent, entry.Name())
		d := draft{folder: folder, lock: flock.New(filepath.Join(folder, lockName), flock.SetFlag(os.O_RDWR))}
		locked, err := d.lock.TryLock()
		if locked || errors.Is(err, fs.ErrNotExist) && isOlder(entry, lockingTime) {
			d.remove()
		}
	}
}

func isOlder(entry fs.DirEntry, age time.Duration) bool {
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > age
}
