package bundle

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"maps"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Winners returns the key of each winner in a bundle. As in a store, it leaves out the attributes that are implied.
func Winners(data []byte) ([]parammap.Key, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	file, err := archive.Open("bundle.json")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var found struct {
		Families []struct {
			Kernel              string
			Attributes, Implied rules.Values
			Entries             []entry
		}
	}
	if err := json.NewDecoder(file).Decode(&found); err != nil {
		return nil, err
	}
	var keys []parammap.Key
	for _, f := range found.Families {
		for _, e := range f.Entries {
			problem := rules.Values{}
			maps.Copy(problem, f.Attributes)
			maps.DeleteFunc(problem, func(name string, value any) bool { return rules.Spell(value) == rules.Spell(f.Implied[name]) })
			maps.Copy(problem, e.Sizes)
			keys = append(keys, parammap.Key{GPU: e.GPU, SMs: e.SMs, Kernel: f.Kernel, Problem: problem.String()})
		}
	}
	return keys, nil
}
