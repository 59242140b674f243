// Package cache finds the folder in which tuna keeps what it can make again.
package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const variable = "TUNA_CACHE"

// Path returns $TUNA_CACHE, or else tuna's part of the user's cache folder. It may not exist.
func Path() string {
	base, _ := os.UserCacheDir() // there is none without a home
	folder := cmp.Or(os.Getenv(variable), filepath.Join(cmp.Or(base, ".cache"), "tuna"))
	absolute, _ := filepath.Abs(folder) // without a working folder, making it fails too
	return cmp.Or(absolute, folder)
}

// Folder returns Path, and makes it if need be.
func Folder() (string, error) {
	folder := Path()
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", fmt.Errorf("making the cache (TUNA_CACHE moves it): %w", err)
	}
	return folder, nil
}

// SparePath is the cache of a server that cannot write to Path. All of a user's processes share it.
func SparePath() string { return filepath.Join(os.TempDir(), fmt.Sprint("tuna-cache-", os.Getuid())) }

// HasSpare reports whether SparePath is a folder that only this user can write to. Anyone can guess its name,
// and the code in it will run on this user's card.
func HasSpare() bool {
	info, err := os.Lstat(SparePath())
	return err == nil && info.IsDir() && info.Mode().Perm()&0o022 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid()
}

// UseSpare makes SparePath the cache of this process and its children.
func UseSpare() error {
	if err := os.Mkdir(SparePath(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if !HasSpare() {
		return errors.New("it is not a folder that only this user can write to")
	}
	return os.Setenv(variable, SparePath())
}
