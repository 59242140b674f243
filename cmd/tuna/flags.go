package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
)

// common holds the flags that commands share. A command declares the ones it takes.
type common struct {
	db, gpu, shapes string
	sets            []string
	json            bool
}

func (c *common) dbFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.db, "db", "tuna.db", "the store of trials and winners")
}

func (c *common) gpuFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&c.gpu, "gpu", "", usage)
	complete(cmd, "gpu", gpus.ShortNames())
}

func (c *common) shapesFlags(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&c.shapes, "shapes", "", usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("shapes", completeShapes))
	cmd.Flags().StringArrayVar(&c.sets, "set", nil,
		"NAME=V[,V...]: override a key of the shapes file, or restrict a tunable parameter")
}

func (c *common) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.json, "json", false, "print one JSON object")
}

// refuseEmptyFlags catches a script's unset variable, which would otherwise select everything.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"db", "gpu", "kernel", "set", "shapes"}, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		if slices.ContainsFunc(values, func(value string) bool { return strings.Trim(value, ", \t") == "" }) {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// complete gives the shell a flag's choices.
func complete(cmd *cobra.Command, flag string, choices []string) {
	fixed := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, fixed))
}

// completeShapes offers the built-in files where none of the user's fits. A shell does not mix the two.
func completeShapes(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	if files, _ := filepath.Glob(typed + "*"); len(files) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	choices := slices.DeleteFunc(shapes.Builtins(), func(name string) bool { return !strings.HasPrefix(name, typed) })
	return choices, cobra.ShellCompDirectiveDefault
}
