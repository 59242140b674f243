package export

import (
	"context"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// DefaultFormat is the name of the param map's format.
const DefaultFormat = "json"

// Format is one value of export --format. It has either Write or Files.
type Format struct {
	Name        string
	Summary     string // one line of help
	DefaultPath string // where it goes without -o
	OfTrials    bool   // it holds trials, so a problem needs no winner

	// Write writes a format that is one file.
	Write func(ctx context.Context, w io.Writer, s Source) error
	// Loss judges a file that Write would replace.
	Loss Loss
	// Files lists the files of a format that is a folder.
	Files func(ctx context.Context, s Source) ([]File, error)
}

// Source is what a format is written from.
type Source struct {
	// Problems is never empty. Each has a winner or, for a format OfTrials, some trials.
	Problems []paramstore.Problem
	Map      *parammap.Map // of the problems' winners
	Folder   string        // where a format that is a folder goes, in full
	KeepsOld bool          // what the folder holds is to stay, where a format can add to a file
	Kernels  *stored.Kernels
	Trials   func(parammap.Key) ([]paramstore.Trial, error)
	Note     func(format string, args ...any) // tells the user something, on a line of stderr
}

// File is one file of a folder.
type File struct {
	Name  string // within the folder; it may name subfolders
	Write func(io.Writer) error
	Loss  Loss // judges the file that it would replace; nil if it has taken in what that holds
}

// IsFolder reports whether the format is written as a folder of files.
func (f Format) IsFolder() bool { return f.Files != nil }

var formats = map[string]Format{}

func register(f Format) { formats[f.Name] = f }

// Names lists the formats, sorted.
func Names() []string { return slices.Sorted(maps.Keys(formats)) }

// Find returns the format of a name, in any letter case.
func Find(name string) (Format, error) {
	name = strings.ToLower(name)
	f, known := formats[name]
	if !known {
		return f, input.Errorf("unknown format %q; %s", name, input.Hint(name, Names()))
	}
	return f, nil
}

// Formats lists the formats, with the default first.
func Formats() []Format {
	list := []Format{formats[DefaultFormat]}
	for _, name := range Names() {
		if name != DefaultFormat {
			list = append(list, formats[name])
		}
	}
	return list
}

// Suggested returns the format that a file's extension suggests, where that is not JSON.
func Suggested(path string) (Format, bool) {
	extension := strings.ToLower(filepath.Ext(path))
	if extension == "" || extension == ".json" {
		return Format{}, false
	}
	for _, f := range Formats() {
		if filepath.Ext(f.DefaultPath) == extension {
			return f, true
		}
	}
	return Format{}, false
}
