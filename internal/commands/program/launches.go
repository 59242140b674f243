package program

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// launch is what a program has written of one distinct launch.
type launch struct {
	Sizes   rules.Values `json:"sizes"`
	FirstAt float64      `json:"first_at"`
	Python  string       `json:"python"`
	Refusal string       `json:"refusal"` // why it cannot be replayed; it then has none of the rest

	Source     string                `json:"source"`
	Parameters map[string]rules.List `json:"parameters"`
	Default    rules.Values          `json:"default"`
	// These three are of a kernel with an autotuner.
	Listed  []rules.Values `json:"listed"`
	Widened []rules.Values `json:"widened"`
	Choice  string         `json:"choice"`

	variant string // the name of its kernel in a store
	count   uint64
}

// readLaunches returns a capture's launches, in the order in which the program came to them.
func readLaunches(folder string) ([]launch, error) {
	files := os.DirFS(filepath.Join(folder, launchesFolder))
	names, _ := fs.Glob(files, "*/*.json") // only a pattern can be wrong
	var launches []launch
	for _, name := range names {
		l := launch{variant: filepath.Dir(name)}
		text, err := fs.ReadFile(files, name)
		if err == nil {
			err = json.Unmarshal(text, &l)
		}
		if err != nil {
			return nil, printable.Errorf("reading what the program recorded of %s: %w", l.variant, err)
		}
		counts, _ := fs.Glob(files, strings.TrimSuffix(name, "json")+"*.count")
		for _, ofOneProcess := range counts {
			if data, _ := fs.ReadFile(files, ofOneProcess); len(data) == binary.Size(l.count) {
				l.count += binary.NativeEndian.Uint64(data)
			}
		}
		launches = append(launches, l)
	}
	slices.SortStableFunc(launches, func(a, b launch) int { return cmp.Compare(a.FirstAt, b.FirstAt) })
	return launches, nil
}

// bytesOnDisk leaves out the holes that stand for zeros.
func bytesOnDisk(folder string) (total int64) {
	const blockBytes = 512
	entries, _ := os.ReadDir(folder) // it is only reported
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += blockBytes * info.Sys().(*syscall.Stat_t).Blocks
		}
	}
	return total
}
