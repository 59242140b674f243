// Package lookuptest holds the cases that every lookup must answer alike: Go's, the C header's,
// Python's and the C++ example's. Only tests import it.
//
// testdata/cases.json asks questions of testdata/param_map.json. A bundle is made from the same
// winners and testdata/kernel.yaml.
package lookuptest

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Kernel is the kernel that the cases ask about.
const Kernel = "toy"

// Case is a question with its answer.
type Case struct {
	Why     string       `json:"why"`
	GPUName string       `json:"gpu"`
	GPU     gpus.Spec    `json:"-"`
	Problem rules.Values `json:"problem"`
	// Except names the formats that hold too little to answer. A header has only the attributes that
	// were tuned. So has a bundle, and it has no replayed winners nor the asking card's limits.
	Except []string `json:"except"`

	Match    string       `json:"match"`
	Config   rules.Values `json:"config"`
	OtherGPU bool         `json:"other_gpu"`
	Stale    bool         `json:"stale"`
	Replayed bool         `json:"replayed"`
	Error    string       `json:"error"` // part of the message of a map's reader; the others need only fail
}

// folder asks the go command, since a build with -trimpath does not know where its source is.
var folder = sync.OnceValue(func() string {
	self := reflect.TypeFor[Case]().PkgPath()
	listed, err := exec.CommandContext(context.Background(), "go", "list", "-f", "{{.Dir}}", self).Output()
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(string(listed))
})

// Path returns the path of a file in testdata.
func Path(name string) string { return filepath.Join(folder(), "testdata", name) }

// Cases returns those that a format can answer: "map", "header" or "bundle".
func Cases(t testing.TB, format string) []Case {
	t.Helper()
	data, err := os.ReadFile(Path("cases.json"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		GPUs  map[string]gpus.Spec `json:"gpus"`
		Cases []Case               `json:"cases"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	var cases []Case
	for _, c := range file.Cases {
		c.GPU = file.GPUs[c.GPUName]
		if !slices.Contains(c.Except, format) {
			cases = append(cases, c)
		}
	}
	return cases
}
