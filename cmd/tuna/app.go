package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/tuna-autotuner/tuna/internal/commands/bench"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// app is where a command writes: results to stdout, progress and diagnostics to stderr.
type app struct{ stdout, stderr io.Writer }

// note writes one line of diagnostics, free of control characters.
func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.stderr, printable.Sprintf(format, args...))
}

func (a *app) printJSON(v any) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := io.WriteString(a.stdout, printable.JSON(encoded.String()))
	return err
}

// output is a command's result. It marshals to JSON for scripts, and writes text for people.
type output interface{ Text(io.Writer) error }

func (a *app) print(out output, asJSON bool) error {
	if asJSON {
		return a.printJSON(out)
	}
	return out.Text(printable.Writer(a.stdout))
}

// programsStdout is where a user's program prints. That is never where a script reads tuna's JSON.
func (a *app) programsStdout(asJSON bool) io.Writer {
	switch {
	case asJSON:
		return a.stderr
	case term.IsTerminal(syscall.Stdout):
		return os.Stdout // and not the filter that tuna's own text goes through
	}
	return a.stdout
}

// watchUpgrade returns a function that says so if the store has changed its format since this call.
func (a *app) watchUpgrade(db string) func() {
	before, err := paramstore.VersionOf(db)
	return func() {
		if err != nil || before == paramstore.Version {
			return
		}
		if now, _ := paramstore.VersionOf(db); now > before {
			a.note("%s is now of format %d, which older releases cannot read; %s is the store as it was",
				db, now, paramstore.CopyBeforeUpgrade(db, before))
		}
	}
}

// loadShapes reads --shapes under --set, and says so if that is a built-in file.
func (a *app) loadShapes(c common) (*shapes.File, error) {
	file, err := shapes.Load(c.shapes, c.sets)
	if err == nil && file.Builtin {
		a.note("using the built-in shapes file %s", c.shapes)
	}
	return file, err
}

// openSession finds the card and the configs that the flags of verify or bench ask for.
func (a *app) openSession(ctx context.Context, c common, request bench.Request) (*bench.Session, error) {
	if c.shapes != "" {
		file, err := a.loadShapes(c)
		if err != nil {
			return nil, err
		}
		request.Configs.Jobs = file.Jobs
	} else if len(c.sets) > 0 {
		return nil, input.Errorf("--set needs --shapes")
	}
	request.Store = c.db
	request.GPU = c.gpu
	request.Note = a.note
	return bench.Open(ctx, request)
}
