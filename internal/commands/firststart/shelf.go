package firststart

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/paramstore"
)

const (
	indexName     = "index"
	scratchPrefix = "scratch-"
)

// shelf is the folder of a cache that holds one kind of card's store and bundles. Anyone may read it at any time,
// since each file is replaced in one step. Only the holder of its lock tunes.
type shelf struct{ folder string }

// index says how much tuning the store's problems and the bundles have had.
type index struct {
	Problems map[string]time.Duration `json:"problems"` // the budget of the start that last tuned each
	Bundles  map[string]indexedBundle `json:"bundles"`  // by key
}

type indexedBundle struct {
	Digest string        `json:"digest"` // of its bytes, and also its name
	Budget time.Duration `json:"budget"` // the least of its problems'
}

// unusable is a failure of the cache itself: it is read-only or full, takes no locks, or is a later release's.
type unusable struct{ cause error }

func (u unusable) Error() string { return u.cause.Error() }

func unusableIf(err error) error {
	if err == nil {
		return nil
	}
	return unusable{cause: err}
}

var notInFileName = regexp.MustCompile(`\W+`)

func shelfIn(cache string, card gpus.Spec) shelf {
	name := fmt.Sprintf("%s-%d", notInFileName.ReplaceAllString(card.Name, "_"), card.SMs)
	return shelf{folder: filepath.Join(cache, "serving", name)}
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (s shelf) path(name string) string { return filepath.Join(s.folder, name) }

func (s shelf) store() string { return s.path("tuna.db") }

// lock waits for the shelf, and calls waiting first if it must. Linux frees the lock of a process that dies.
func (s shelf) lock(ctx context.Context, waiting func()) (*flock.Flock, error) {
	const retryAfter = 100 * time.Millisecond
	if err := os.MkdirAll(s.folder, 0o777); err != nil {
		return nil, unusable{cause: err}
	}
	// NFS gives an exclusive lock only on a file that is open for writing.
	lock := flock.New(s.path("lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		waiting()
		_, err = lock.TryLockContext(ctx, retryAfter)
	}
	if err != nil {
		return nil, unusable{cause: err}
	}
	s.removeLeftovers()
	return lock, nil
}

// removeLeftovers removes the scratch folders of starts that were killed.
func (s shelf) removeLeftovers() {
	names, _ := fs.Glob(os.DirFS(s.folder), scratchPrefix+"*")
	for _, name := range names {
		_ = os.RemoveAll(s.path(name))
	}
}

func (s shelf) write(name string, data []byte) error {
	return unusableIf(renameio.WriteFile(s.path(name), data, 0o666, renameio.WithTempDir(s.folder)))
}

// writeSealed puts a line with the data's digest before it.
func (s shelf) writeSealed(name string, data []byte) error {
	return s.write(name, append([]byte(digest(string(data))+"\n"), data...))
}

// readSealed returns nil for a file that is absent or damaged.
func (s shelf) readSealed(name string) []byte {
	sealed, _ := os.ReadFile(s.path(name))
	seal, data, _ := bytes.Cut(sealed, []byte("\n"))
	if string(seal) != digest(string(data)) {
		return nil
	}
	return data
}

// readIndex takes a damaged index for an empty one. The next tune then goes on from the stored trials.
func (s shelf) readIndex() index {
	found := index{Problems: map[string]time.Duration{}, Bundles: map[string]indexedBundle{}}
	_ = json.Unmarshal(s.readSealed(indexName), &found)
	return found
}

func (s shelf) writeIndex(i index) error {
	data, err := json.Marshal(i)
	if err != nil {
		return err
	}
	return s.writeSealed(indexName, data)
}

func bundleDigest(data []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(data)) }

// findBundle returns the path of a whole bundle that has had at least this budget, or "".
func (s shelf) findBundle(key string, budget time.Duration) string {
	entry := s.readIndex().Bundles[key]
	path := s.path(entry.Digest + ".bundle")
	data, err := os.ReadFile(path)
	if err != nil || entry.Budget < budget || bundleDigest(data) != entry.Digest {
		return ""
	}
	return path
}

// addBundle leaves the key's old bundle in place, since another server may be about to open it.
func (s shelf) addBundle(key string, budget time.Duration, data []byte) (string, error) {
	entry := indexedBundle{Digest: bundleDigest(data), Budget: budget}
	name := entry.Digest + ".bundle"
	if err := s.write(name, data); err != nil {
		return "", err
	}
	updated := s.readIndex()
	updated.Bundles[key] = entry
	return s.path(name), s.writeIndex(updated)
}

// repairStore makes the store, or replaces a damaged one by all that is whole in it.
func (s shelf) repairStore(note func(format string, args ...any)) error {
	store, err := paramstore.Open(s.store(), paramstore.Options{})
	if err == nil {
		return unusableIf(store.Close())
	}
	if !errors.Is(err, paramstore.ErrDamaged) && !errors.Is(err, paramstore.ErrNotStore) {
		return unusable{cause: err}
	}
	damaged := s.path("damaged.db")
	if err := os.Rename(s.store(), damaged); err != nil {
		return unusable{cause: err}
	}
	_, _ = paramstore.Salvage(s.store(), damaged) // whatever is lost is tuned again
	note("found its store damaged, and keeps what is whole in it")
	return s.repairStore(note)
}

// adopt takes over as much as can be read of another shelf's trials, winners and budgets.
func (s shelf) adopt(other shelf) {
	if paramstore.Merge(s.store(), other.store()) != nil {
		return
	}
	merged := s.readIndex()
	for problem, budget := range other.readIndex().Problems {
		merged.Problems[problem] = max(merged.Problems[problem], budget)
	}
	_ = s.writeIndex(merged)
}
