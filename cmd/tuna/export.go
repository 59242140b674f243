package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/bundle"
	"github.com/tuna-autotuner/tuna/internal/export"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/paramstore"
)

func init() { commands = append(commands, exportCommand) }

// exportPaths holds the formats, and where each goes without -o.
var exportPaths = map[string]string{
	"json": "param_map.json", "flat": "param_map.flat.json", "csv": "param_map.csv", "header": "param_map.h", "bundle": "tuna.bundle", "t4": "t4",
}

type exportFlags struct {
	storeFilter
	format, output string
	partial        bool
}

func exportCommand(a *app) *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use: "export", Short: "Write the winners as param_map.json, or in another format", Args: cobra.NoArgs,
		Long: `Write the winners as param_map.json, or in another format. A failed export leaves the old file alone.

  json    the param map: winners, with each kernel's rules
  flat    {"<n>_<m>_<k>": config}
  csv     a row for each winner
  header  a C and C++ table, with the same lookup as 'tuna lookup'
  bundle  cubins and their launches, which need only the driver
  t4      every trial: a folder with a file for each problem`,
		Example: "  tuna export\n  tuna export --gpu h100 --shapes llama70b.yaml --format bundle -o llama70b.bundle\n  tuna export --format flat --set format=fp4 -o -",
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(a, cmd) },
	}
	f.flags(cmd)
	formats := slices.Sorted(maps.Keys(exportPaths))
	cmd.Flags().StringVar(&f.format, "format", "json", "one of "+strings.Join(formats, ", "))
	complete(cmd, "format", formats)
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "where to write, or - for stdout (default param_map.json, or a name that suits the format)")
	cmd.Flags().BoolVar(&f.partial, "partial", false, "export even if some problems of --shapes have no winner")
	return cmd
}

func (f *exportFlags) run(a *app, cmd *cobra.Command) error {
	if f.format = strings.ToLower(f.format); exportPaths[f.format] == "" {
		return input.Errorf("unknown format %q; %s", f.format, input.Hint(f.format, slices.Sorted(maps.Keys(exportPaths))))
	}
	f.output = cmp.Or(f.output, exportPaths[f.format])
	for _, format := range []string{"csv", "header", "bundle"} {
		if !cmd.Flags().Changed("format") && strings.EqualFold(filepath.Ext(f.output), filepath.Ext(exportPaths[format])) {
			return input.Errorf("%s would hold JSON; add --format %s, or --format json if that is meant", f.output, format)
		}
	}
	store, all, filter, err := f.read(a, cmd)
	if err != nil {
		return err
	}
	if f.format != "t4" { // which is a folder, and finds trials under the build that made them
		if err := f.checkOutput(f.output); err != nil {
			return err
		}
		all = export.Refresh(all)
	}
	problems, err := filter.Apply(all)
	if err != nil {
		return err
	}
	if err := f.checkCoverage(a, problems); err != nil {
		return err
	}
	if f.format == "t4" {
		return f.writeTrials(a, store, problems)
	}
	return f.writeWinners(cmd.Context(), a, paramstore.Winners(problems))
}

func (f *exportFlags) checkCoverage(a *app, problems []paramstore.Problem) error {
	missing := 0
	for _, p := range problems {
		if p.Winner == nil && f.shapes != "" {
			p.Key.GPU = cmp.Or(p.Key.GPU, f.gpu, "any GPU")
			a.note("no winner: %s, %s", p.Name, p.Key)
			missing++
		}
	}
	if missing > 0 && !f.partial {
		return fmt.Errorf("no winner for %d of %d problems, so nothing was written; tune them, or pass --partial", missing, len(problems))
	}
	return nil
}

func (f *exportFlags) writeTrials(a *app, store *paramstore.Store, problems []paramstore.Problem) error {
	problems = slices.DeleteFunc(problems, func(p paramstore.Problem) bool { return p.Trials == 0 })
	switch {
	case len(problems) == 0:
		return errors.New("there are no trials to export")
	case f.output == "-" && len(problems) > 1:
		return input.Errorf("a T4 file holds one problem, and %d are selected; give -o a folder, or select one", len(problems))
	case f.output == "-":
		return export.T4(a.stdout, store, problems[0])
	}
	if err := export.T4Folder(f.output, store, problems); err != nil {
		return err
	}
	a.note("wrote %s (problems: %d)", f.output, len(problems))
	return nil
}

func (f *exportFlags) writeWinners(ctx context.Context, a *app, problems []paramstore.Problem) error {
	if len(problems) == 0 {
		return errors.New("there are no winners to export; see 'tuna status'")
	}
	m := paramstore.NewMap(problems)
	write := map[string]func(io.Writer) error{
		"json":   m.Write,
		"flat":   func(w io.Writer) error { return export.Flat(w, m) },
		"csv":    func(w io.Writer) error { return export.CSV(w, m) },
		"header": func(w io.Writer) error { return export.Header(w, m) },
		"bundle": func(w io.Writer) error { return a.exportBundle(ctx, w, problems) },
	}[f.format]
	var err error
	if f.output == "-" {
		f.output, err = "stdout", write(a.stdout)
	} else {
		err = export.ToFile(f.output, write)
	}
	if err != nil {
		return err
	}
	stale, replayed := 0, 0
	for _, e := range m.Entries {
		if e.Stale {
			stale++
		}
		if e.Replayed {
			replayed++
		}
	}
	a.note("wrote %s (winners: %d, stale: %d, replayed: %d)", f.output, len(m.Entries), stale, replayed)
	return nil
}

func (a *app) exportBundle(ctx context.Context, w io.Writer, problems []paramstore.Problem) error {
	items, err := export.BundleItems(problems)
	if err != nil {
		return err
	}
	var archs []int
	for _, item := range items {
		archs = append(archs, item.GPU.Arch)
	}
	slices.Sort(archs)
	pool, err := a.openPool(0, slices.Compact(archs)...)
	if err != nil {
		return err
	}
	defer pool.Close()
	if i := slices.IndexFunc(problems, func(p paramstore.Problem) bool { return p.Winner.Build.NVRTC != pool.NVRTC.Version.String() }); i >= 0 {
		a.note("warning: compiling with NVRTC %s, but %s was timed and verified with %s; TUNA_NVRTC chooses another",
			pool.NVRTC.Version, problems[i].Key, problems[i].Winner.Build.NVRTC)
	}
	return bundle.Write(ctx, w, pool, items)
}
