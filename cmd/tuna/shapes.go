package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/hfconfig"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/shapes"
)

func init() { commands = append(commands, shapesCommand) }

func shapesCommand(a *app) *cobra.Command {
	o := hfconfig.Options{Attributes: rules.Values{}}
	var batches string
	cmd := &cobra.Command{
		Use: "shapes CONFIG", Short: "Write a shapes file from a Hugging Face config.json", Args: cobra.ExactArgs(1),
		Long: "Shapes lists the linear layers of a Llama, Mistral, Mixtral, Qwen, Gemma or GLM model, as one\n" +
			"tensor-parallel rank sees them. The format comes from quantization_config, or is fp4.\n" +
			"CONFIG is a config.json or a folder that holds one.",
		Example: "  tuna shapes config.json > model.yaml\n  tuna shapes config.json --tp 4 --batch 1,16,128 --format int4 --group 128",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			for _, name := range []string{"format", "group", "act"} {
				if flag := cmd.Flag(name); flag.Changed {
					o.Attributes[name] = rules.Scalar(strings.TrimSpace(flag.Value.String()))
				}
			}
			if o.Batches, err = shapes.Sizes("--batch", batches); err != nil {
				return err
			}
			text, err := hfconfig.Shapes(args[0], o)
			if err == nil {
				_, err = fmt.Fprint(a.stdout, text)
			}
			return err
		},
	}
	cmd.Flags().Int64Var(&o.Ranks, "tp", 1, "the number of tensor-parallel ranks")
	cmd.Flags().StringVar(&batches, "batch", "1,16", "batch sizes: a list, or a range such as 1:256:x2")
	cmd.Flags().BoolVar(&o.Unfused, "unfused", false, "keep q, k, v, gate and up as separate layers")
	cmd.Flags().String("format", "", "the weights' format, in place of the config's")
	cmd.Flags().String("group", "", "the scale group along k, or 0 for one scale a row")
	cmd.Flags().String("act", "", "the activations' type: fp16 (the default), bf16 or q8_1")
	complete(cmd, "format", []string{"fp4", "nf4", "mxfp4", "nvfp4", "int4", "int8", "q4_0", "q8_0"})
	complete(cmd, "act", []string{"fp16", "bf16", "q8_1"})
	return cmd
}
