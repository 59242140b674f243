package paramstore

import (
	"os"
	"path/filepath"
)

// A record holds its manifest's path twice: in full, and from the store's folder. So a store that is
// copied with its project finds the copy's kernel, and one that is copied alone finds the original.

// pathFromStore returns the way from the store's folder to a manifest, or "" for a built-in kernel.
func (t *txn) pathFromStore(origin string) string {
	if !filepath.IsAbs(origin) {
		return ""
	}
	// The manifest itself may be a link, which a copy of the project keeps.
	path, _ := filepath.Rel(t.folder(), filepath.Join(realFolder(origin), filepath.Base(origin)))
	return path
}

// currentOrigin returns where a record's manifest is, seen from where the store is now.
func (t *txn) currentOrigin(r record) string {
	if r.FromStore == "" {
		return r.Origin
	}
	nearby := filepath.Join(t.folder(), r.FromStore)
	if _, err := os.Stat(nearby); err != nil || sameFile(filepath.Dir(nearby), filepath.Dir(r.Origin)) {
		return r.Origin
	}
	return nearby
}

func (t *txn) folder() string { return realFolder(t.file.Name()) }

// realFolder returns a file's folder with links followed, as far as it exists.
func realFolder(path string) string {
	folder, _ := filepath.Abs(filepath.Dir(path))
	if target, err := filepath.EvalSymlinks(folder); err == nil {
		return target
	}
	return folder
}
