// Package replay reads recordings of earlier tuning runs, T4 results and Kernel Tuner caches, and
// answers a tuner's trials from them with no GPU.
package replay

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Load reads a recording, or a folder's .json and .gz files in the order of their names. In a
// folder, JSON of any other kind is passed over.
func Load(path string) ([]*Recording, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return loadFolder(path)
	}
	r, err := loadFile(path, &budget{})
	if err != nil {
		return nil, err
	}
	return []*Recording{r}, nil
}

func loadFolder(folder string) ([]*Recording, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, input.Errorf("%w", err)
	}
	var recordings []*Recording
	shared := &budget{}
	for _, entry := range entries {
		if !mayBeRecording(entry) {
			continue
		}
		r, err := loadFile(filepath.Join(folder, entry.Name()), shared)
		if errors.Is(err, errOtherJSON) {
			continue
		}
		if err != nil {
			return nil, err
		}
		recordings = append(recordings, r)
	}
	if len(recordings) == 0 {
		return nil, input.Errorf("the folder %s holds no recording", folder)
	}
	separateSharedProblems(recordings)
	return recordings, nil
}

// mayBeRecording leaves out hidden files, such as the ._NAME.json that macOS puts beside each file in an archive.
func mayBeRecording(entry os.DirEntry) bool {
	ending := strings.ToLower(filepath.Ext(entry.Name()))
	hidden := strings.HasPrefix(entry.Name(), ".")
	return !entry.IsDir() && !hidden && (ending == ".json" || ending == ".gz")
}

// separateSharedProblems makes the file's name part of a problem that several files claim, so that
// each has its own place in the store.
func separateSharedProblems(recordings []*Recording) {
	claims := map[parammap.Key]int{}
	for _, r := range recordings {
		claims[r.key()]++
	}
	for _, r := range recordings {
		if claims[r.key()] > 1 {
			r.Problem["recording"] = filepath.Base(r.Path)
			r.instance = nil // the kernel's manifest knows no such key
		}
	}
}

func loadFile(path string, b *budget) (*Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, input.Errorf("%w", err)
	}
	defer file.Close()
	r, err := parse(file, b)
	if err != nil {
		return nil, input.Errorf("%s: %w", path, err)
	}
	return r, nil
}
