// Package hfconfig works out a model's shapes file from its Hugging Face config.json. It knows
// each architecture by name, and guesses at none.
package hfconfig

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
	"github.com/tuna-autotuner/tuna/kernels"
)

const maxBytes = 16 << 20

// Options says how the model is served.
type Options struct {
	Ranks      int64 // of tensor parallelism
	Batches    []int64
	Unfused    bool         // q, k, v, gate and up are separate layers
	Attributes rules.Values // of gemm; these override the config's
}

// Shapes returns the shapes file for a config.json, or a folder that holds one.
func Shapes(path string, o Options) (string, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "config.json")
	}
	text, err := input.ReadFile(path, maxBytes)
	if err != nil {
		return "", err
	}
	root, err := yamlnode.Parse(path, text)
	if err != nil {
		return "", err
	}
	if o.Ranks < 1 {
		return "", input.Errorf("--tp must be at least 1")
	}
	top := section{err: &err}.open(root)
	config, family := language(top)
	m := &model{section: config, Options: o}
	if m.build(family); err != nil {
		return "", err
	}
	byName := map[bool]*kernels.Kernel{}
	for routed, name := range map[bool]string{false: "gemm", true: "moe"} {
		if byName[routed], err = kernels.Load(name); err != nil {
			return "", err
		}
	}
	attributes := m.attributes(top, byName[false].Rules)
	for _, l := range m.layers {
		m.check(l, attributes, byName[l.experts > 0].Rules)
	}
	if err != nil {
		return "", err
	}
	return m.write(family, attributes, top), nil
}

// attributes returns the checkpoint's format under the caller's choices. Another format than the
// checkpoint's means weights quantised afresh, so nothing else of it is kept.
func (m *model) attributes(top section, gemm *rules.Rules) rules.Values {
	chosen, err := gemm.Canonical(m.Attributes)
	if err != nil {
		m.keep(err)
		return nil
	}
	var unreadable error
	stored := rules.Values{}
	_, n := top.find("quantization_config", "compression_config")
	if n = cmp.Or(n, m.keys["quantization_config"]); !n.Absent() {
		stored = section{err: &unreadable}.open(n).quantization()
	}
	if m.Attributes["format"] == nil {
		m.keep(unreadable)
	} else if unreadable != nil || stored["format"] != chosen["format"] {
		clear(stored)
	}
	maps.Copy(stored, m.Attributes)
	attributes, err := gemm.Canonical(stored)
	if err != nil {
		m.keep(n.Errorf("%w", err))
	}
	return attributes
}

func (l layer) problem() rules.Values {
	problem := rules.Values{"n": l.n, "k": l.k}
	if l.experts > 0 {
		problem["experts"], problem["top_k"], problem["mode"] = l.experts, l.topK, "up"
	}
	if l.experts > 0 && l.reduces {
		problem["mode"] = "down"
	}
	return problem
}

// check refuses a layer that its kernel does not take, so that what is written can be tuned.
func (m *model) check(l layer, attributes rules.Values, kernel *rules.Rules) {
	where := m.at.File + ": " + l.name
	if m.Ranks > 1 {
		where += fmt.Sprint(" with --tp ", m.Ranks)
	}
	if group, _ := attributes["group"].(int64); l.reduces && m.Ranks > 1 && group > 0 && l.k%group != 0 {
		m.keep(input.Errorf("%s: each rank would hold k = %d, which cuts a scale group of %d in two", where, l.k, group))
	}
	problem := l.problem()
	maps.Copy(problem, attributes)
	for _, batch := range m.Batches {
		problem["m"] = batch
		if _, err := kernel.Problem(problem); err != nil {
			m.keep(input.Errorf("%s: %w", where, err))
		}
	}
}

func (m *model) write(family string, attributes rules.Values, top section) string {
	var out strings.Builder
	if m.Ranks > 1 {
		fmt.Fprintf(&out, "# The share of one rank in %d.\n", m.Ranks)
		family += fmt.Sprint("-tp", m.Ranks)
	}
	if cmp.Or(m.word("dtype", "torch_dtype"), top.word("dtype", "torch_dtype")) == "bfloat16" && m.Attributes["act"] == nil {
		out.WriteString("# These are for fp16 activations. To serve the model in its own bfloat16, give --act bf16.\n")
	}
	var batches []any
	for _, batch := range m.Batches {
		batches = append(batches, batch)
	}
	defaults := maps.Clone(attributes)
	defaults["m"] = batches
	fmt.Fprintf(&out, "name: %s\nkernel: gemm\ndefaults: {%s}\nshapes:\n", family, flow(defaults, "format", "group", "zeros", "act_order", "act", "table", "m"))
	for _, l := range m.layers {
		entry := l.problem()
		if entry["name"], entry["count"] = l.name, l.count; l.experts > 0 {
			entry["kernel"] = "moe"
		}
		fmt.Fprintf(&out, "  - {%s}\n", flow(entry, "name", "kernel", "n", "k", "experts", "top_k", "mode", "count"))
	}
	return out.String()
}

// flow spells the values that are present. None of them is text from the config.
func flow(values rules.Values, order ...string) string {
	var pairs []string
	for _, key := range order {
		if values[key] != nil {
			pairs = append(pairs, key+": "+strings.ReplaceAll(rules.Spell(values[key]), ",", ", "))
		}
	}
	return strings.Join(pairs, ", ")
}
