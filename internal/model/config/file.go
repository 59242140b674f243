// Package config reads a model's config.json and the files beside it, with a position for every mistake.
package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

const (
	// ConfigName is what the file is called in a model's folder.
	ConfigName = "config.json"
	maxBytes   = 8 << 20 // real files reach 3 MB, through their lists of layers
	// MaxBlocks is far above any model's.
	MaxBlocks = 4096
)

// File is a model's config.json, and the folder around it.
type File struct {
	Path string // of the config
	Data []byte
	Top  Section
	Text Section // the language model's part: top, unless the model is multimodal

	ModelType string        // of the language model, in lower case
	TypeAt    yamlnode.Node // where that is written
}

// Open reads a config.json, or a folder's.
func Open(path string) (*File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, ConfigName)
	}
	data, err := input.ReadFile(path, maxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, input.Errorf("%w; give a model's folder, its %s, or its name on the Hub", err, ConfigName)
	}
	if err != nil {
		return nil, err
	}
	root, err := yamlnode.Parse(path, data)
	if err != nil {
		return nil, err
	}
	c := &File{Path: path, Data: data, Top: NewSection(root)}
	if err := checkBlockCounts(root); err != nil {
		return nil, err
	}
	c.Text = c.Top
	if c.Multimodal() {
		_, n := c.Top.Find(languageKeys...)
		c.Text = c.Top.Open(n)
	}
	c.ModelType, c.TypeAt = modelType(c.Text)
	if c.ModelType == "" {
		c.ModelType, c.TypeAt = modelType(c.Top)
	}
	if c.ModelType == "" {
		c.Top.Keep(c.TypeAt.Errorf("there is no model_type or architectures; is this a model's config.json?"))
	}
	return c, c.Top.Err()
}

// languageKeys are where a multimodal config keeps its language model.
var languageKeys = []string{"text_config", "llm_config", "language_config"}

// Multimodal reports whether the language model has a section of its own.
func (c *File) Multimodal() bool { return c.Top.Has(languageKeys...) }

// modelType returns a section's model_type, or else the like part of its class's name.
func modelType(s Section) (string, yamlnode.Node) {
	if name := s.Word("model_type"); name != "" {
		return name, s.Keys["model_type"]
	}
	classes := s.Keys["architectures"].Items()
	if len(classes) == 0 {
		return "", s.At
	}
	class, _ := classes[0].Text()
	name, _, _ := strings.Cut(class, "For")
	return strings.ToLower(strings.TrimSuffix(name, "Model")), classes[0]
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

// IsType reports whether the language model is of a type. A class's name has no underscores, and
// a text_config's type ends in _text.
func (c *File) IsType(name string) bool {
	return withoutSeparators.Replace(name) == strings.TrimSuffix(withoutSeparators.Replace(c.ModelType), "text")
}

// Dtype returns the type that the config names, or "".
func (c *File) Dtype() string {
	return cmp.Or(c.Text.Word("dtype", "torch_dtype"), c.Top.Word("dtype", "torch_dtype"))
}

// Activations returns the 16-bit type in which the model is served. Engines serve a float32 one in bf16.
func (c *File) Activations() string {
	if slices.Contains([]string{"float16", "torch.float16", "half"}, c.Dtype()) {
		return "fp16"
	}
	return "bf16"
}

// BlockCount returns the number of the language model's blocks.
func (c *File) BlockCount() int64 {
	return c.Text.Size(0, "num_hidden_layers", "num_layers", "n_layers")
}

var countsBlocks = regexp.MustCompile(`^((n|num)_(\w+_)?(layers?|blocks)|(en|de)coder_layers|depth)$`)

// checkBlockCounts refuses a mistyped number of blocks in any section, which would take hours to build.
func checkBlockCounts(section yamlnode.Node) error {
	fields, _ := section.Fields() // whoever needs this section reports what is wrong with it
	for _, field := range fields {
		if field.Value.IsMap() {
			if err := checkBlockCounts(field.Value); err != nil {
				return err
			}
		} else if countsBlocks.MatchString(field.Name) {
			text, _ := field.Value.Text()
			if count, _ := expr.Float(rules.Scalar(text)); count > MaxBlocks {
				return field.Value.Errorf("%.30s blocks are above the limit of %d", text, MaxBlocks)
			}
		}
	}
	return nil
}

// Sidecar opens a file beside the config, and reports whether there is one. A config that has been
// given another name may lie among other models' files, so it has none.
func (c *File) Sidecar(name string) (Section, bool, error) {
	if filepath.Base(c.Path) != ConfigName {
		return Section{}, false, nil
	}
	path := filepath.Join(filepath.Dir(c.Path), name)
	data, err := input.ReadFile(path, maxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return Section{}, false, nil
	}
	if err != nil {
		return Section{}, false, err
	}
	root, err := yamlnode.Parse(path, data)
	return NewSection(root), err == nil, err
}
