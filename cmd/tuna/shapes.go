package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/model"
	"github.com/tuna-autotuner/tuna/internal/output/results"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

func init() { commands = append(commands, shapesCommand) }

type shapesFlags struct {
	common
	options model.Options
	batches string
	listed  bool
}

func shapesCommand(a *app) *cobra.Command {
	var f shapesFlags
	cmd := &cobra.Command{
		Use:   "shapes MODEL",
		Short: "Write a shapes file from a Hugging Face config.json",
		Args:  cobra.ExactArgs(1),
		Long: "Shapes lists the linear layers and experts of a model, as one tensor-parallel rank sees them, each in\n" +
			"the format that the checkpoint gives it, or else int8. MODEL is a config.json, a folder that holds one, a GGUF\n" +
			"file, or a name on the Hugging Face Hub, of which no weights are fetched.\n" +
			"With --for transformers or vllm and the checkpoint's tensors, that loader lists them, in TUNA_PYTHON or python3,\n" +
			"and refuses what it could not load. Otherwise the config decides: Llama, Mistral, Mixtral, Qwen, Gemma, GLM and\n" +
			"gpt-oss need no Python, and transformers builds any other. A checkpoint's own code is never run.\n" +
			"With --for vllm-moe or sglang-moe it lists the problems of that engine's own MoE kernel.",
		Example: "  tuna shapes config.json > model.yaml\n" +
			"  tuna shapes config.json --tp 4 --batch 1,16,128 --format int4 --group 128\n" +
			"  tuna shapes Qwen3-235B-A22B --for vllm-moe --tp 8 > moe.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd); err != nil {
				return err
			}
			return a.shapes(cmd.Context(), args[0], f)
		},
	}
	cmd.Flags().StringVar(&f.options.Target, "for", "", "what will run the model: "+strings.Join(model.Targets(), ", "))
	cmd.Flags().Int64Var(&f.options.Ranks, "tp", 1, "the number of tensor-parallel ranks")
	cmd.Flags().BoolVar(&f.options.ExpertParallel, "ep", false, "share the experts out whole among the ranks")
	cmd.Flags().StringVar(&f.batches, "batch", "", "batch sizes: a list, or a range such as 1:256:x2 (default 1,16, or those of --for)")
	cmd.Flags().BoolVar(&f.options.Unfused, "unfused", false, "list the layers as transformers builds them")
	cmd.Flags().String("format", "", "the weights' format, in place of the config's")
	cmd.Flags().String("group", "", "the scale group along k, or 0 for one scale a row (default 128 for int4, fp4 and nf4)")
	cmd.Flags().String("act", "", "the activations' type: fp16, bf16 or q8_1 (default fp16; with --for, the config's)")
	cmd.Flags().StringVar(&f.options.ActQuant, "act-quant", "",
		"also list large batches with 8-bit activations: fp8, int8 or none (with --for, by default the checkpoint's)")
	cmd.Flags().StringVar(&f.options.Head, "head", "", "also list a 16-bit output head, rounded to int8 or fp8")
	cmd.Flags().StringVar(&f.options.Revision, "revision", "", "the branch, tag or commit of a model on the Hub")
	cmd.Flags().BoolVar(&f.listed, "listed", false, "read the loader's list of layers from stdin, for tuna_torch and the plugin")
	cmd.Flag("listed").Hidden = true
	f.jsonFlag(cmd)
	complete(cmd, "for", model.Targets())
	complete(cmd, "format", []string{"fp4", "nf4", "mxfp4", "nvfp4", "int4", "int8", "q4_0", "q8_0", "fp8"})
	complete(cmd, "act-quant", []string{"fp8", "int8", "none"})
	complete(cmd, "head", []string{"int8", "fp8"})
	complete(cmd, "act", []string{"fp16", "bf16", "q8_1"})
	return cmd
}

// check reads the batch sizes, and the attributes that were given, into the options.
func (f *shapesFlags) check(cmd *cobra.Command) (err error) {
	f.options.Attributes = rules.Values{}
	for _, name := range []string{"format", "group", "act"} {
		if flag := cmd.Flag(name); flag.Changed {
			f.options.Attributes[name] = rules.Scalar(strings.TrimSpace(flag.Value.String()))
		}
	}
	if f.listed {
		if err := json.NewDecoder(cmd.InOrStdin()).Decode(&f.options.Listed); err != nil {
			return err
		}
	}
	if cmd.Flag("batch").Changed {
		f.options.Batches, err = shapes.Sizes("--batch", f.batches)
	}
	return err
}

func (a *app) shapes(ctx context.Context, config string, f shapesFlags) error {
	f.options.Cards = evaluate.PresentCards
	file, err := model.Shapes(ctx, config, f.options)
	if err != nil {
		return err
	}
	for _, note := range file.Notes {
		a.note("%s", note)
	}
	if !f.json {
		_, err := fmt.Fprint(a.stdout, file.Text)
		return err
	}
	// The file is read back, so that the rows are exactly the problems that tune would find in it.
	jobs, err := shapes.Parse("the shapes of "+config, []byte(file.Text))
	if err != nil {
		return err
	}
	return a.printJSON(results.NewShapes(jobs))
}
