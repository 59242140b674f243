package main

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/commands/compare"
	"github.com/tuna-autotuner/tuna/internal/output/results"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

func init() { commands = append(commands, compareCommand) }

type compareFlags struct {
	common
	request  compare.Request
	batches  string
	options  []string
	textPath string
}

func compareCommand(a *app) *cobra.Command {
	var f compareFlags
	cmd := &cobra.Command{
		Use:   "compare MODEL",
		Short: "Time a model in an engine as that is, and with tuna",
		Args:  cobra.ExactArgs(1),
		Long: "Compare starts the engine twice on this machine's card, with and without tuna, and times the two in turns.\n" +
			"It gives start-up, decoding, prefill, memory, and how far the logits differ. MODEL is a folder, or a name on the\n" +
			"Hugging Face Hub. The engine runs in TUNA_PYTHON or python3. Variables such as TUNA_FORMAT apply as they do to a server.",
		Example: "  tuna compare Qwen/Qwen3-8B-AWQ\n" +
			"  tuna compare my-model --engine transformers --batch 1,8 --json\n" +
			"  tuna compare my-model --option tensor_parallel_size=2",
		RunE: func(cmd *cobra.Command, args []string) error {
			f.request.Model = args[0]
			f.request.Note = a.note
			if err := f.check(); err != nil {
				return err
			}
			result, err := compare.Run(cmd.Context(), f.request)
			if err != nil {
				return err
			}
			return a.print(results.Comparison{Result: result}, f.json)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.request.Engine, "engine", compare.Engines()[0], strings.Join(compare.Engines(), " or "))
	flags.StringVar(&f.request.Revision, "revision", "", "the branch, tag or commit of a model on the Hub")
	flags.StringVar(&f.batches, "batch", "1,16,64", "the batch sizes of decoding")
	flags.IntVar(&f.request.Rounds, "rounds", 5, "a time is the median of this many")
	flags.StringArrayVar(&f.options, "option", nil, "NAME=VALUE: a keyword of vllm.LLM or of from_pretrained, for both sides")
	flags.StringVar(&f.textPath, "text", "", "compare the logits on the start of this file, in place of the built-in text")
	f.jsonFlag(cmd)
	complete(cmd, "engine", compare.Engines())
	return cmd
}

func (f *compareFlags) check() (err error) {
	r := &f.request
	r.Engine = strings.ToLower(strings.TrimSpace(r.Engine))
	switch {
	case !slices.Contains(compare.Engines(), r.Engine):
		return input.Errorf("--engine cannot be %q; %s", r.Engine, input.Hint(r.Engine, compare.Engines()))
	case r.Rounds < 1:
		return input.Errorf("--rounds must be at least 1, not %d", r.Rounds)
	}
	if r.Batches, err = shapes.Sizes("--batch", f.batches); err != nil {
		return err
	}
	if r.Options, err = engineOptions(f.options); err != nil || f.textPath == "" {
		return err
	}
	const longestText = 16 << 20
	text, err := input.ReadFile(f.textPath, longestText)
	if r.Text = strings.ReplaceAll(string(text), "\r\n", "\n"); err == nil && strings.TrimSpace(r.Text) == "" {
		return input.Errorf("%s is empty", f.textPath)
	}
	return err
}

// engineOptions takes each value as JSON, as Python's True, False or None, or else as text.
func engineOptions(pairs []string) (map[string]any, error) {
	inJSON := map[string]string{"True": "true", "False": "false", "None": "null"}
	options := map[string]any{}
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		name = strings.ReplaceAll(strings.TrimLeft(strings.TrimSpace(name), "-"), "-", "_")
		if !found || name == "" {
			return nil, input.Errorf("--option %q must be NAME=VALUE", pair)
		}
		if spelled, isPython := inJSON[value]; isPython {
			value = spelled
		}
		options[name] = value
		if json.Valid([]byte(value)) {
			options[name] = json.RawMessage(value)
		}
	}
	return options, nil
}
