package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// explainUsage words a command's usage errors for users, and has it read numbers as files do.
func explainUsage(cmd *cobra.Command) *cobra.Command {
	cmd.Args = explainArgs(cmd.Args)
	cmd.SetFlagErrorFunc(suggestFlag)
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if kind := f.Value.Type(); kind == "int" || kind == "uint64" {
			f.Value = wholeNumber{Value: f.Value}
		}
	})
	return cmd
}

func explainArgs(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case check == nil || check(cmd, args) == nil:
			return nil
		case cmd.Annotations[takesCommand] != "":
			return check(cmd, args)
		case cmd.Use == cmd.Name(): // its usage line names no argument
			return fmt.Errorf("%s takes only flags, and %q is not one", cmd.Name(), args[0])
		}
		return fmt.Errorf("wrong number of arguments (%d); the usage is: %s", len(args), cmd.UseLine())
	}
}

// takesCommand is the annotation of a command whose arguments are another's.
const takesCommand = "takes a command"

// takeCommand has a command take a user's command line after "--".
func takeCommand(cmd *cobra.Command, required bool) {
	cmd.Annotations = map[string]string{takesCommand: "yes"}
	cmd.Flags().SetInterspersed(false) // so that without "--", the program's flags are not taken for tuna's
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && (required || cmd.ArgsLenAtDash() == 0):
			return fmt.Errorf("the command is missing, as in: tuna %s -- python train.py", cmd.Name())
		case len(args) > 0 && !required && cmd.ArgsLenAtDash() != 0:
			return fmt.Errorf("%s takes only flags, and %q is not one; a program to tune goes after --", cmd.Name(), args[0])
		}
		return nil
	}
}

// suggestFlag adds the likely flag to the error about an unknown long one.
func suggestFlag(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) || unknown.GetSpecifiedShortnames() != "" {
		return errors.New(printable.Line(err.Error())) // it quotes what was typed
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return printable.Errorf("%s; %s", err.Error(), input.Hint("--"+unknown.GetSpecifiedName(), names))
}

// wholeNumber is an integer flag that takes 1e3, and for which a leading zero does not mean octal.
type wholeNumber struct{ pflag.Value }

func (w wholeNumber) Set(text string) error {
	if err := input.CheckThousands(text); err != nil {
		return err
	}
	if n, ok := expr.Whole(rules.Scalar(strings.TrimSpace(text))); ok {
		text = strconv.FormatInt(n, 10)
	}
	if w.Value.Set(text) != nil {
		return errors.New("it is not a whole number within the flag's range")
	}
	return nil
}
