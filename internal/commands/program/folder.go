package program

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/tuna-autotuner/tuna/internal/gpu/cache"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// The parts of a capture. python/src/tuna_autotuner/program/capture.py lists their files.
const (
	launchesFolder = "launches"
	tensorsFolder  = "tensors"
	offersFolder   = "compile"
)

// stage makes the folder that a program writes to, beside the capture's. Only the user can read it, since it holds their data.
func stage(folder string, takesOffers bool) (string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", input.Errorf("the capture needs a folder: %w", err)
	}
	if len(entries) > 0 && !shapes.IsCapture(folder) {
		return "", input.Errorf("%s has files, and is no capture; give a new folder", folder)
	}
	whole, err := filepath.Abs(folder)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(whole), 0o755)
	}
	if err != nil {
		return "", input.Errorf("the capture needs a folder: %w", err)
	}
	staging, err := os.MkdirTemp(filepath.Dir(whole), filepath.Base(whole)+".partial-")
	if err != nil {
		return "", input.Errorf("the capture needs a folder: %w", err)
	}
	parts := []string{launchesFolder, tensorsFolder}
	if takesOffers {
		parts = append(parts, offersFolder)
	}
	for _, part := range parts {
		err = errors.Join(err, os.Mkdir(filepath.Join(staging, part), 0o700))
	}
	return staging, err
}

// replace moves a new capture into its folder. Files that the user has put there stay.
func replace(folder, staging string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	for _, part := range []string{launchesFolder, tensorsFolder, shapes.CaptureFile} {
		place := filepath.Join(folder, part)
		if err := errors.Join(os.RemoveAll(place), os.Rename(filepath.Join(staging, part), place)); err != nil {
			return err
		}
	}
	return nil
}

// InCache returns the folder for a command's capture, and holds it until release is called. It first
// deletes the tensors of the captures that nobody holds, so that the cache does not grow with every program.
func InCache(command []string) (folder string, release func(), _ error) {
	root, err := cache.Folder()
	if err != nil {
		return "", nil, err
	}
	root = filepath.Join(root, "programs")
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", nil, err
	}
	here, _ := os.Getwd() // with none, the command cannot run either
	folder = filepath.Join(root, fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q", here, command))))
	lock, err := hold(folder)
	if err != nil {
		return "", nil, fmt.Errorf("another tuna is tuning this command: %w", err)
	}
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		if other := filepath.Join(root, entry.Name()); shapes.IsCapture(other) {
			dropTensors(other)
		}
	}
	return folder, func() { _ = lock.Close() }, nil
}

func dropTensors(folder string) {
	if lock, err := hold(folder); err == nil {
		_ = os.RemoveAll(filepath.Join(folder, tensorsFolder)) // what is left only takes room
		_ = lock.Close()
	}
}

func hold(folder string) (*flock.Flock, error) {
	lock := flock.New(folder+".lock", flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o600))
	if isHeld, err := lock.TryLock(); !isHeld {
		return nil, cmp.Or[error](err, syscall.EWOULDBLOCK)
	}
	return lock, nil
}
