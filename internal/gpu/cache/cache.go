// Package cache finds the folder in which tuna keeps what it can make again.
package cache

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// Folder returns $TUNA_CACHE, or else tuna's part of the user's cache folder. It makes it if need be.
func Folder() (string, error) {
	base, _ := os.UserCacheDir() // there is none without a home
	folder, err := filepath.Abs(cmp.Or(os.Getenv("TUNA_CACHE"), filepath.Join(cmp.Or(base, ".cache"), "tuna")))
	if err == nil {
		err = os.MkdirAll(folder, 0o755)
	}
	if err != nil {
		return "", fmt.Errorf("making the cache (TUNA_CACHE moves it): %w", err)
	}
	return folder, nil
}
