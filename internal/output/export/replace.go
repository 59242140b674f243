package export

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// ErrOtherKind is what a Loss returns for a file that is not of its format.
var ErrOtherKind = errors.New("it is another kind of file")

// Loss returns an error that says what a file holds and the store does not, or nil if that is nothing.
type Loss func(old []byte, store *stored.Selection) error

// CheckOutput refuses a -o that cannot be a file or, unless forced, one that holds a file of another kind.
func CheckOutput(path string, isOfKind func([]byte) bool, store *stored.Selection, force bool) error {
	if err := CheckFilePath(path); err != nil {
		return err
	}
	loss := func(old []byte, _ *stored.Selection) error {
		if !isOfKind(old) {
			return ErrOtherKind
		}
		return nil
	}
	return CheckReplace(path, loss, store, force)
}

// CheckReplace refuses to replace a file from which something would be lost, unless forced.
// Not even force replaces a store, since -o for --db is an easy slip.
func CheckReplace(path string, loss Loss, store *stored.Selection, force bool) error {
	info, err := os.Stat(path)
	if path == Stdout || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return err
	}
	if paramstore.IsStore(path) {
		return input.Errorf("%s is a store; give -o another file", path)
	}
	if force || loss == nil {
		return nil
	}
	const largest = 1 << 30
	old, err := input.ReadFile(path, largest)
	if err == nil {
		err = loss(old, store)
	}
	if err != nil {
		return input.Errorf("%s was not replaced: %w; give -o another file, or pass --force", path, err)
	}
	return nil
}

// lacking counts the winners of a file, each given by its name, of which the store has no problem.
// A format names a problem as far as it can tell them apart.
func lacking[Name comparable](held []Name, store *stored.Selection, name func(paramstore.Problem) Name) error {
	known := map[Name]bool{}
	for _, p := range store.All {
		// One with failures counts too, since an export must be able to withdraw a winner that has failed.
		if p.Winner != nil || p.Failed > 0 {
			known[name(p)] = true
		}
	}
	count := 0
	for _, winner := range held {
		if !known[winner] {
			count++
		}
	}
	return lostWinners(count, len(held))
}

func lostWinners(count, of int) error {
	if count == 0 {
		return nil
	}
	return input.Errorf("the store lacks %d of its %d winners", count, of)
}
