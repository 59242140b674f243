package model

import (
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/shapes"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/kernels"
)

// shapesFile is a shapes file before it is text.
type shapesFile struct {
	name     string
	kernel   string // of shapes that name no other
	comments []string
	shapes   []shape
}

type shape struct {
	name, kernel string
	sizes        rules.Values // and whatever else is the shape's own, such as its mode
	attributes   rules.Values // of its format; canonical
	batches      []int64      // nil for the file's
	count        int64
}

func (s shape) problem() rules.Values {
	problem := maps.Clone(s.sizes)
	maps.Copy(problem, s.attributes)
	return problem
}

// add counts a shape with an earlier one of the same name and problem, if there is one.
func (f *shapesFile) add(s shape) {
	for i, earlier := range f.shapes {
		if earlier.name == s.name && earlier.problem().String() == s.problem().String() {
			f.shapes[i].count += s.count
			return
		}
	}
	f.shapes = append(f.shapes, s)
}

// commonAttributes returns those that all shapes have, if they all have the same.
func (f *shapesFile) commonAttributes() (rules.Values, bool) {
	first := f.shapes[0].attributes
	for _, s := range f.shapes {
		if s.attributes.String() != first.String() {
			return rules.Values{}, false
		}
	}
	return maps.Clone(first), true
}

// checkShape refuses a shape that its kernel does not take, so that what is written can be tuned.
func (c *conversion) checkShape(s shape) error {
	if c.kernels[s.kernel] == nil {
		k, err := kernels.Load(s.kernel)
		if err != nil {
			return err
		}
		c.kernels[s.kernel] = k
	}
	problem := s.problem()
	for _, batch := range c.batches() {
		problem["m"] = batch
		if _, err := c.kernels[s.kernel].Rules.Problem(problem); err != nil {
			return c.errorf(s.name, "%w", err)
		}
	}
	return nil
}

func (c *conversion) checkShapes(file shapesFile) error {
	for _, s := range file.shapes {
		if err := c.checkShape(s); err != nil {
			return err
		}
	}
	if problems := len(file.shapes) * len(c.batches()); problems > shapes.MaxProblems {
		return input.Errorf("this makes %d problems, above the limit of %d; give fewer batch sizes", problems, shapes.MaxProblems)
	}
	return nil
}

// notInName is what could make a model's type mean something else in YAML, or in a file's name.
var notInName = regexp.MustCompile(`[^\w.-]`)

func (c *conversion) write(file shapesFile) (string, error) {
	if err := c.checkShapes(file); err != nil {
		return "", err
	}
	var out strings.Builder
	name := notInName.ReplaceAllString(file.name, "_")
	if c.Ranks > 1 {
		fmt.Fprintf(&out, "# The share of one rank in %d.\n", c.Ranks)
		name += fmt.Sprint("-tp", c.Ranks)
		if c.ExpertParallel {
			name += "-ep"
		}
	}
	for _, comment := range file.comments {
		fmt.Fprintf(&out, "# %s\n", comment)
	}
	defaults, allAlike := file.commonAttributes()
	defaults["m"] = asList(c.batches())
	fmt.Fprintf(&out, "name: %s\nkernel: %s\ndefaults: {%s}\nshapes:\n", name, file.kernel, flow(defaults))
	for _, s := range file.shapes {
		entry := s.problem()
		if allAlike {
			entry = maps.Clone(s.sizes)
		}
		entry["name"] = s.name
		entry["count"] = s.count
		if s.batches != nil {
			entry["m"] = asList(s.batches)
		}
		if s.kernel != file.kernel {
			entry["kernel"] = s.kernel
		}
		fmt.Fprintf(&out, "  - {%s}\n", flow(entry))
	}
	return out.String(), nil
}

func asList(batches []int64) (list []any) {
	for _, batch := range batches {
		list = append(list, batch)
	}
	return list
}

var keyOrder = strings.Fields(`name kernel n k experts top_k ep shared gated mode bias gate
	format group block_rows zeros act_order act act_quant fold_scales table m count`)

// flow spells values as the inside of a YAML mapping on one line.
func flow(values rules.Values) string {
	var pairs []string
	for _, key := range keyOrder {
		if values[key] != nil {
			pairs = append(pairs, key+": "+strings.ReplaceAll(rules.Spell(values[key]), ",", ", "))
		}
	}
	return strings.Join(pairs, ", ")
}
