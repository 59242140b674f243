package main

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// filterFlags are the flags by which status, export, report and forget select a store's problems.
type filterFlags struct {
	file *shapes.File // of --shapes, once it has been read

	common
	kernel   string
	sms      int
	replayed bool
}

func (f *filterFlags) declare(cmd *cobra.Command) {
	f.dbFlag(cmd)
	f.gpuFlag(cmd, "only this GPU, or a list of them")
	f.shapesFlags(cmd, "only the problems of this shapes file")
	flags := cmd.Flags()
	flags.Lookup("set").Usage = "NAME=V[,V...]: only problems with such a value; with --shapes, override a key of the file"
	flags.StringVar(&f.kernel, "kernel", "", "only this kernel")
	flags.IntVar(&f.sms, "sms", 0, "only cards with this many SMs")
	flags.BoolVar(&f.replayed, "replayed", false, "only replayed results; --replayed=false: only measured ones")
}

// selectProblems reads the store through the filter.
func (f *filterFlags) selectProblems(a *app, cmd *cobra.Command) (*stored.Selection, error) {
	filter, err := f.filter(a, cmd)
	if err != nil {
		return nil, err
	}
	return stored.Select(f.db, filter)
}

func (f *filterFlags) filter(a *app, cmd *cobra.Command) (stored.Filter, error) {
	names, err := gpuNames(f.gpu)
	if err != nil {
		return stored.Filter{}, err
	}
	if cmd.Flags().Changed("sms") && f.sms < 1 {
		return stored.Filter{}, input.Errorf("--sms must be at least 1")
	}
	filter := stored.Filter{GPUs: names, SMs: f.sms, Kernel: f.kernel}
	if cmd.Flags().Changed("replayed") {
		filter.Replayed = &f.replayed
	}
	if f.shapes == "" {
		filter.Sets = f.sets
		return filter, nil
	}
	file, err := a.loadShapes(f.common)
	if err != nil {
		return stored.Filter{}, err
	}
	f.file = file
	filter.Jobs = file.Jobs
	return filter, nil
}

var indexOrUUID = regexp.MustCompile(`(?i)^(\d{1,2}|(gpu|mig)-[0-9a-f]{4}.*)$`)

// gpuNames splits --gpu. A store knows cards by name, so an index or a UUID is looked up among those present.
func gpuNames(list string) ([]string, error) {
	var names []string
	for query := range strings.SplitSeq(list, ",") {
		query = strings.TrimSpace(query)
		if indexOrUUID.MatchString(query) {
			devices, err := evaluate.Choose(query)
			if err != nil {
				return nil, err
			}
			query = evaluate.Spec(devices[0]).Name
		}
		if query != "" && !strings.EqualFold(query, "all") {
			names = append(names, query)
		}
	}
	return names, nil
}
