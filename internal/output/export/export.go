// Package export writes a store's winners or trials in the formats that other programs read. Each
// format is one file, which registers it.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Stdout is the path that stands for standard output.
const Stdout = "-"

// Request is one export.
type Request struct {
	Format    Format
	Selection *stored.Selection
	Path      string    // a file, a folder, or Stdout
	Force     bool      // replace a file although something in it would be lost
	Stdout    io.Writer // where Stdout goes
	Note      func(format string, args ...any)
}

// Written says what an export wrote. It is the output of export --json.
type Written struct {
	Format      string   `json:"format"`
	Path        string   `json:"path"`
	Files       []string `json:"files"`
	Problems    int      `json:"problems"`
	Winners     int      `json:"winners"`
	Stale       int      `json:"stale"`
	Replayed    int      `json:"replayed"`
	Provisional int      `json:"provisional"`
	Illegal     int      `json:"illegal"` // winners that may not be used, and so not among the others
}

// Run writes the export. On any error, what was at the path stays as it was.
func Run(ctx context.Context, r Request) (Written, error) {
	source, err := r.source()
	if err != nil {
		return Written{}, err
	}
	written := Written{Format: r.Format.Name, Path: r.Path, Problems: len(source.Problems), Winners: len(source.Map.Entries)}
	written.Illegal = len(r.Selection.Illegal)
	written.countMarks(source.Map)
	if r.Format.IsFolder() {
		written.Files, err = r.writeFolder(ctx, source)
	} else {
		written.Files = []string{r.Path}
		err = r.writeFile(ctx, source)
	}
	return written, err
}

func (w *Written) countMarks(m *parammap.Map) {
	for _, e := range m.Entries {
		if e.Stale {
			w.Stale++
		}
		if e.Replayed {
			w.Replayed++
		}
		if e.Provisional {
			w.Provisional++
		}
	}
}

func (r Request) source() (Source, error) {
	s := Source{Kernels: r.Selection.Kernels, Trials: r.Selection.Trials, Note: r.Note}
	s.Folder, _ = filepath.Abs(r.Path) // without a working folder, writing fails too
	s.KeepsOld = r.Path != Stdout && !r.Force
	if r.Format.OfTrials {
		for _, p := range r.Selection.Tuned {
			if p.Trials > 0 {
				s.Problems = append(s.Problems, p)
			}
		}
		if len(s.Problems) == 0 {
			return s, errors.New("there are no trials to export")
		}
	} else {
		s.Problems = paramstore.Winners(r.Selection.Problems)
		if len(s.Problems) == 0 {
			return s, errors.New("there are no winners to export; see 'tuna status'")
		}
	}
	s.Map = paramstore.NewMap(s.Problems)
	return s, nil
}

func (r Request) writeFile(ctx context.Context, source Source) error {
	write := func(w io.Writer) error { return r.Format.Write(ctx, w, source) }
	if r.Path == Stdout {
		return write(r.Stdout)
	}
	if err := CheckReplace(r.Path, r.Format.Loss, r.Selection, r.Force); err != nil {
		return err
	}
	return ToFile(r.Path, write)
}

// writeFolder returns the paths of the files.
func (r Request) writeFolder(ctx context.Context, source Source) ([]string, error) {
	files, err := r.Format.Files(ctx, source)
	if err != nil {
		return nil, err
	}
	if r.Path == Stdout {
		if len(files) != 1 {
			return nil, input.Errorf("the %s format makes %d files of these problems; give -o a folder, or select fewer",
				r.Format.Name, len(files))
		}
		return []string{Stdout}, files[0].Write(r.Stdout)
	}
	var paths []string
	for _, file := range files {
		path := filepath.Join(r.Path, file.Name)
		if err := CheckReplace(path, file.Loss, r.Selection, r.Force); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, toFolder(ctx, r.Path, files)
}

// CheckCoverage names each problem that has no winner, and then fails unless partial is set. A problem
// that no card has begun is said to be missing on gpu.
func CheckCoverage(problems []paramstore.Problem, gpu string, partial bool, note func(string, ...any)) error {
	missing := 0
	for _, p := range problems {
		if p.Winner == nil {
			note("no winner: %s, %s", p.Name, withGPU(p.Key, gpu))
			missing++
		}
	}
	if missing > 0 && !partial {
		return fmt.Errorf("no winner for %d of %d problems, so nothing was written; tune them, or pass --partial",
			missing, len(problems))
	}
	return nil
}

// checkMeasured refuses a replayed winner, for a format that has no way to mark one.
func checkMeasured(p paramstore.Problem) error {
	if p.Key.Replayed {
		return printable.Errorf("%s was not verified on a card; leave such winners out with --replayed=false", p.Key)
	}
	return nil
}

func withGPU(key parammap.Key, gpu string) parammap.Key {
	key.GPU = cmp.Or(key.GPU, gpu, "any GPU")
	return key
}
