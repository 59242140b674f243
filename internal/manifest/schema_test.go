package manifest_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/tuna-autotuner/tuna/kernels"
)

func schema(t *testing.T, pointer string) *jsonschema.Schema {
	t.Helper()
	s, err := jsonschema.NewCompiler().Compile("../../kernels/manifest.schema.json" + pointer)
	check(t, err)
	return s
}

func validate(t *testing.T, s *jsonschema.Schema, text string) error {
	t.Helper()
	var document any
	check(t, yaml.Unmarshal([]byte(text), &document))
	return s.Validate(document)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func TestShippedManifestsFitTheSchema(t *testing.T) {
	s := schema(t, "")
	paths, _ := filepath.Glob("../../kernels/*/kernel.yaml")
	for _, path := range append(paths, "../../examples/q4_0/naive.yaml", "../../examples/q4_0/tiled.yaml",
		"../../examples/q4_0/vector.yaml") {
		if err := validate(t, s, read(t, path)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

// The loader lists the keys or words that it takes when it meets one that is like none of them.
func TestSchemaLoaderAndManualAgree(t *testing.T) {
	const odd = "qqqqqqqqqqqq"
	whole, manual := schema(t, ""), read(t, "../../docs/manifests.md")
	for pointer, edit := range map[string][2]string{
		"":                               {"$", odd + ": 1"},
		"#/$defs/dimension":              {"1000", "{" + odd + ": 1}"},
		"#/$defs/attribute":              {"$", "attributes: {a: {" + odd + ": 1}}"},
		"#/$defs/parameter":              {"[64, 128]", "{" + odd + ": 1}"},
		"#/$defs/buffer":                 {"type: f32", odd + ": 1"},
		"#/$defs/buffer/properties/role": {"output", odd},
		"#/$defs/buffer/properties/fill": {"type: f32", "type: f32, fill: " + odd},
		"#/$defs/launch":                 {"entry", odd},
		"#/$defs/argument":               {"i32", odd},
		"#/$defs/tensor_map":             {"i32: n", "tensor_map: {" + odd + ": 1}"},
		"#/$defs/work":                   {"$", "work: {" + odd + ": 1}"},
		"#/$defs/cublas":                 {"$", "cublas: {" + odd + ": 1}"},
	} {
		text, part := edited(t, edit[0], edit[1]), schema(t, pointer)
		_, err := kernels.Load(folder(t, files{"kernel.yaml": text}))
		_, choices, _ := strings.Cut(fmt.Sprint(err), "the choices are ")
		loader, described := strings.Split(choices, ", "), slices.Collect(maps.Keys(part.Properties))
		if part.Enum != nil {
			for _, word := range part.Enum.Values {
				described = append(described, word.(string))
			}
		}
		slices.Sort(loader)
		slices.Sort(described)
		if !slices.Equal(loader, described) {
			t.Errorf("%s: the loader takes %v, and the schema %v", pointer, loader, described)
		}
		if validate(t, whole, text) == nil {
			t.Errorf("%s: the schema takes what the loader refuses", pointer)
		}
		for _, key := range loader {
			if !regexp.MustCompile("`[^`\n]*\\b" + key + "\\b[^`\n]*`").MatchString(manual) {
				t.Errorf("%s: the manual leaves out %s", pointer, key)
			}
		}
	}
}

func TestManualsExampleIsAManifest(t *testing.T) {
	text := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, "../../docs/manifests.md"))[1]
	check(t, validate(t, schema(t, ""), text))
	check(t, firstError(folder(t, files{"kernel.yaml": text, "saxpy.cu": read(t, "../../kernels/starter/saxpy.cu")})))
}
