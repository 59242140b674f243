package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/export"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rig"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// storeFilter holds the flags by which status, export and forget select problems.
type storeFilter struct {
	common
	kernel   string
	sms      int
	replayed bool
}

func (f *storeFilter) flags(cmd *cobra.Command) {
	f.dbFlag(cmd)
	f.gpuFlag(cmd, "only this GPU, or a list of them")
	f.shapesFlags(cmd, "only the problems of this shapes file")
	cmd.Flags().Lookup("set").Usage = "NAME=V[,V...]: only problems with such a value; with --shapes, override a key of the file"
	cmd.Flags().StringVar(&f.kernel, "kernel", "", "only this kernel")
	cmd.Flags().IntVar(&f.sms, "sms", 0, "only cards with this many SMs")
	cmd.Flags().BoolVar(&f.replayed, "replayed", false, "only replayed results; --replayed=false: only measured ones")
}

var indexOrUUID = regexp.MustCompile(`(?i)^(\d{1,2}|gpu-[0-9a-f]{4}.*)$`)

func (f *storeFilter) resolve(a *app, cmd *cobra.Command) (export.Filter, error) {
	filter := export.Filter{SMs: f.sms, Kernel: f.kernel, Sets: f.sets}
	if cmd.Flags().Changed("replayed") {
		filter.Replayed = &f.replayed
	}
	for query := range strings.SplitSeq(f.gpu, ",") {
		if query = strings.TrimSpace(query); indexOrUUID.MatchString(query) {
			devices, err := rig.Choose(query)
			if err != nil {
				return filter, err
			}
			query = rig.Spec(devices[0]).Name
		}
		if query != "" && !strings.EqualFold(query, "all") {
			filter.GPUs = append(filter.GPUs, query)
		}
	}
	if f.shapes != "" {
		file, err := a.loadShapes(f.common)
		if err != nil {
			return filter, err
		}
		filter.Sets, filter.Jobs = nil, file.Jobs
	}
	return filter, nil
}

// read opens the store without creating or locking it, and returns its problems and the filter.
func (f *storeFilter) read(a *app, cmd *cobra.Command) (*paramstore.Store, []paramstore.Problem, export.Filter, error) {
	filter, err := f.resolve(a, cmd)
	if err != nil {
		return nil, nil, filter, err
	}
	store, err := paramstore.Open(f.db, paramstore.Options{ReadOnly: true})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, filter, input.Errorf("there is no store at %s: run tuna tune first, or name one with --db", f.db)
	} else if err != nil {
		return nil, nil, filter, err
	}
	problems, err := store.Problems()
	return store, problems, filter, err
}

// checkOutput refuses a -o that cannot be a file, before any work is spent on it.
func (f *storeFilter) checkOutput(path string) error {
	store, _ := os.Stat(f.db)
	output, err := os.Stat(path)
	switch folder, missing := os.Stat(filepath.Dir(path)); {
	case path == "-":
	case path == "", err == nil && output.IsDir():
		return input.Errorf("-o needs the name of a file, not the folder %q", path)
	case os.SameFile(store, output):
		return input.Errorf("%s is the store itself; give -o another file", path)
	case missing != nil || !folder.IsDir():
		return input.Errorf("%s: its folder does not exist", path)
	}
	return nil
}
