package manifest_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
)

// internal/output/bundle evaluates programs at many sizes; this shows what one looks like.
func TestProgram(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{"k.cu": "", "kernel.yaml": `
source: k.cu
dimensions: {n: 64}
parameters: {TILE: [32, 64]}
constraints: {fits: TILE <= n, settled: TILE <= 64}
defines: {ODD: n % 2}
buffers:
  y: {role: output, type: f32, shape: n}
  unused: {role: workspace, when: TILE > 32, type: f32, shape: n}
launches: [{entry: k, grid: "min(n // TILE, sms)", block: TILE, args: [y, null, {i32: 0}]}]
`} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	k, err := kernels.Load(folder)
	if err != nil {
		t.Fatal(err)
	}
	const odd = `{"legal":[{"name":"fits","test":["\u003c=",32,"n"]},{"name":"it was compiled for ODD = 1","test":["==",["%","n",2],1]}],` +
		`"buffers":[],"launches":[{"name":"1","cubin":"","symbol":"","grid":["min",["//","n",32],"sms"],"block":32,"cluster":1,"shared":0,` +
		`"args":[{"buffer":"y"},{},{"type":"i32","value":0}],"constants":{}}]}`
	variants := map[string]bool{}
	for _, n := range []int64{33, 64, 1001} {
		in, _ := k.Bind(rules.Values{"n": n}, gpus.Known[0].Spec)
		program, err := in.Program(in.Default)
		if text, _ := json.Marshal(program); err != nil || (string(text) == odd) != (n%2 == 1) {
			t.Errorf("n = %d gave %s, %v", n, text, err)
		}
		variant, _ := in.Variant(in.Default)
		variants[variant] = true
	}
	if len(variants) != 2 {
		t.Errorf("got the variants %v, want one for odd n and one for even", variants)
	}
}
