package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/table"
	"github.com/tuna-autotuner/tuna/kernels"
)

func init() { commands = append(commands, spaceCommand) }

type spaceReport struct {
	Configs      float64      `json:"configs"`
	Searched     float64      `json:"searched"`
	Combinations float64      `json:"combinations"`
	Exact        bool         `json:"exact"`
	Kernel       string       `json:"kernel"`
	GPU          string       `json:"gpu"`
	Problem      rules.Values `json:"problem"`
	Default      rules.Values `json:"default"`
	Parameters   []spaceAxis  `json:"parameters"`
	Rules        []spaceRule  `json:"rules"`
}

type spaceAxis struct {
	Name   string `json:"name"`
	Values []any  `json:"values"`
}

type spaceRule struct {
	Name    string  `json:"name"`
	Rejects float64 `json:"rejects"`
}

func spaceCommand(a *app) *cobra.Command {
	var c common
	cmd := &cobra.Command{
		Use: "space KERNEL", Short: "Count a kernel's legal configs, and what each rule rejects", Args: cobra.ExactArgs(1),
		Long: "Space takes a manifest, a T1 file or a built-in kernel, and needs no GPU. A combination that\n" +
			"breaks several rules counts against one. A space too large to walk is estimated.",
		Example:           "  tuna space kernel.yaml\n  tuna space gemm --gpu a6000 --set m=128 --set format=int4",
		ValidArgsFunction: cobra.FixedCompletions(kernels.Builtins(), cobra.ShellCompDirectiveDefault),
		RunE: func(_ *cobra.Command, args []string) error {
			report, err := a.countSpace(args[0], c)
			if err != nil {
				return err
			} else if c.json {
				return a.printJSON(report)
			}
			return a.printSpace(report)
		},
	}
	c.gpuFlag(cmd, "the known card whose limits apply (default h100)")
	cmd.Flags().StringArrayVar(&c.sets, "set", nil, "NAME=V[,V...]: give a dimension or attribute, or restrict a tunable parameter")
	c.jsonFlag(cmd)
	return cmd
}

func (a *app) countSpace(kernel string, c common) (*spaceReport, error) {
	gpu, known := gpus.Find(cmp.Or(c.gpu, "h100"))
	if !known {
		return nil, input.Errorf("unknown GPU %q; %s", c.gpu, input.Hint(c.gpu, gpus.ShortNames()))
	}
	job, assumed, err := shapes.Example(kernel, c.sets)
	if err != nil {
		return nil, err
	}
	if len(assumed) > 0 {
		a.note("assuming %s; --set gives other sizes", assumed)
	}
	if err := job.Kernel.Runnable(); err != nil {
		a.note("this kernel can be counted but not tuned: %v", err)
	}
	in, err := job.Kernel.Bind(job.Problem, gpu)
	if err != nil {
		return nil, err
	}
	space, err := in.LegalSpace(job.Only)
	if err != nil {
		return nil, err
	}
	census := space.Count()
	report := &spaceReport{
		math.Round(census.Legal), math.Round(census.Legal), census.Raw, census.Exact,
		job.Kernel.Name, gpu.Name, job.Problem, in.Default, []spaceAxis{}, []spaceRule{},
	}
	for _, p := range space.Params {
		report.Parameters = append(report.Parameters, spaceAxis{p.Name, p.Values})
	}
	for _, r := range census.Rejected {
		report.Rules = append(report.Rules, spaceRule{r.Rule, math.Round(r.Count)})
	}
	slices.SortStableFunc(report.Rules, func(a, b spaceRule) int { return cmp.Compare(b.Rejects, a.Rejects) })
	if job.Kernel.Prunes() {
		if space, err = in.Space(job.Only); err != nil {
			return nil, err
		}
		census = space.Count()
		report.Searched, report.Exact = math.Round(census.Legal), report.Exact && census.Exact
	}
	return report, nil
}

func (a *app) printSpace(r *spaceReport) error {
	count := func(n float64) string { return strconv.FormatFloat(n, 'f', 0, 64) }
	about := map[bool]string{false: "about "}[r.Exact]
	fmt.Fprintf(a.stdout, "%s on %s\n%s%s legal configs of %s combinations", strings.TrimSpace(r.Kernel+" "+r.Problem.String()), r.GPU, about, count(r.Configs), count(r.Combinations))
	if r.Searched != r.Configs {
		fmt.Fprintf(a.stdout, "; pruning leaves %s%s to search", about, count(r.Searched))
	}
	fmt.Fprintln(a.stdout)
	parameters, rejections := table.Table{{"parameter", "default", "values"}}, table.Table{{"rejects", "rule"}}
	for _, p := range r.Parameters {
		values := rules.Spellings(p.Values)
		if len(values) > 16 {
			values = slices.Concat(values[:8], []string{"..."}, values[len(values)-2:])
		}
		parameters.Add(p.Name, rules.Spell(r.Default[p.Name]), strings.Join(values, " "))
	}
	for _, rule := range r.Rules {
		rejections.Add(count(rule.Rejects), rule.Name)
	}
	for _, t := range []table.Table{parameters, rejections} {
		if len(t) == 1 {
			continue
		}
		fmt.Fprintln(a.stdout)
		if err := t.Text(a.stdout); err != nil {
			return err
		}
	}
	return nil
}
