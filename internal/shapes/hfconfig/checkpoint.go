package hfconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/text/input"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

const (
	configName = "config.json"
	maxBytes   = 16 << 20 // real files reach 3 MB, through their lists of layers
	maxBlocks  = 4096
)

// checkpoint is a model's config.json, and the folder around it.
type checkpoint struct {
	path string // of the config
	data []byte
	top  section
	text section // the language model's part: top, unless the model is multimodal

	modelType string        // of the language model, in lower case
	typeAt    yamlnode.Node // where that is written
}

func openCheckpoint(path string) (*checkpoint, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, configName)
	}
	data, err := input.ReadFile(path, maxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, input.Errorf("%w; give a model's folder on this machine, or its %s", err, configName)
	}
	if err != nil {
		return nil, err
	}
	root, err := yamlnode.Parse(path, data)
	if err != nil {
		return nil, err
	}
	c := &checkpoint{path: path, data: data, top: newSection(root)}
	c.text = c.top
	if c.multimodal() {
		_, n := c.top.find(languageKeys...)
		c.text = c.top.open(n)
	}
	c.modelType, c.typeAt = modelType(c.text)
	if c.modelType == "" {
		c.modelType, c.typeAt = modelType(c.top)
	}
	if c.modelType == "" {
		c.top.keep(c.typeAt.Errorf("there is no model_type or architectures; is this a model's config.json?"))
	}
	return c, c.top.err()
}

// languageKeys are where a multimodal config keeps its language model.
var languageKeys = []string{"text_config", "llm_config", "language_config"}

func (c *checkpoint) multimodal() bool { return c.top.has(languageKeys...) }

// modelType returns a section's model_type, or else the like part of its class's name.
func modelType(s section) (string, yamlnode.Node) {
	if name := s.word("model_type"); name != "" {
		return name, s.keys["model_type"]
	}
	classes := s.keys["architectures"].Items()
	if len(classes) == 0 {
		return "", s.at
	}
	class, _ := classes[0].Text()
	name, _, _ := strings.Cut(class, "For")
	return strings.ToLower(strings.TrimSuffix(name, "Model")), classes[0]
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

// isType reports whether the language model is of a type. A class's name has no underscores, and
// a text_config's type ends in _text.
func (c *checkpoint) isType(name string) bool {
	return withoutSeparators.Replace(name) == strings.TrimSuffix(withoutSeparators.Replace(c.modelType), "text")
}

func (c *checkpoint) dtype() string {
	return cmp.Or(c.text.word("dtype", "torch_dtype"), c.top.word("dtype", "torch_dtype"))
}

// activations returns the 16-bit type in which the model is served. Engines serve a float32 one in bf16.
func (c *checkpoint) activations() string {
	if slices.Contains([]string{"float16", "torch.float16", "half"}, c.dtype()) {
		return "fp16"
	}
	return "bf16"
}

func (c *checkpoint) blockCount() int64 {
	blocks := c.text.size(0, "num_hidden_layers", "num_layers", "n_layers")
	if blocks > maxBlocks {
		c.text.keep(c.text.place("num_hidden_layers").Errorf("%d blocks are above the limit of %d", blocks, maxBlocks))
		return 1
	}
	return blocks
}

// sidecar opens a file beside the config, and reports whether there is one. A config that has been
// given another name may lie among other models' files, so it has none.
func (c *checkpoint) sidecar(name string) (section, bool, error) {
	if filepath.Base(c.path) != configName {
		return section{}, false, nil
	}
	path := filepath.Join(filepath.Dir(c.path), name)
	data, err := input.ReadFile(path, maxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return section{}, false, nil
	}
	if err != nil {
		return section{}, false, err
	}
	root, err := yamlnode.Parse(path, data)
	return newSection(root), err == nil, err
}
