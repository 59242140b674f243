package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

const tiledManifest = `
name: tiled
source: tiled.cu
dimensions: {m: {max: 64}, n: 64, k: 64}
parameters:
  TILE: [32, 64, 777]
constraints: [TILE > 0]
buffers: {y: {role: output, type: f32, shape: n}}
launches: [{entry: tiled, grid: m, block: TILE, args: [y]}]
`

// tiledStore has the winners TILE=32 at m=1, which is provisional, and TILE=777 at m=16.
func tiledStore(t *testing.T) (db, manifest string) {
	folder := t.TempDir()
	db = filepath.Join(folder, "tuna.db")
	manifest = filepath.Join(folder, "kernel.yaml")
	replaceFile(t, manifest, tiledManifest)
	replaceFile(t, filepath.Join(folder, "tiled.cu"), `extern "C" __global__ void tiled(float* y) { y[0] = TILE; }`)
	k, err := kernels.Load(manifest)
	if err != nil {
		t.Fatal(err)
	}
	gpu := parammap.GPU{Name: "Test GPU", Arch: 86, SMs: 84, MaxShared: 101376}
	build := paramstore.Build{Source: k.Hash, NVRTC: "12.9"}
	update := func(m, tile int64, at time.Time) paramstore.Update {
		problem := parammap.Values{"m": m, "n": int64(64), "k": int64(64)}
		return paramstore.Update{
			Problem: paramstore.Problem{
				Key: parammap.NewKey(gpu, k.Name, problem, false),
				GPU: gpu, Values: problem, Origin: k.Origin, Rules: k.Rules, Build: build,
			},
			Winner: &paramstore.Winner{Config: parammap.Values{"TILE": tile}, Build: build, TimeUS: 1, At: at, Checked: true},
		}
	}
	store, err := paramstore.Open(db, paramstore.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(store.Commit(update(1, 32, time.Time{}), update(16, 777, time.Unix(1e9, 0))), store.Close()); err != nil {
		t.Fatal(err)
	}
	return db, manifest
}

func replaceFile(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

// checkSays runs a command that must succeed, and returns its stdout.
func checkSays(t *testing.T, want string, args ...string) string {
	t.Helper()
	stdout, stderr, status := tuna(t, args...)
	if status != 0 || !strings.Contains(stdout+stderr, want) {
		t.Errorf("%v: exit %d, and no %q in:\n%.2000s%s", args, status, want, stdout, stderr)
	}
	return stdout
}

func TestAWinnerThatTheManifestNoLongerAllowsIsNotShipped(t *testing.T) {
	for _, edit := range []struct{ from, to, why string }{
		{from: "[TILE > 0]", to: "[TILE < 100]", why: "TILE < 100"},
		{from: "64, 777]", to: "64]", why: "TILE is one of its values"},
		{from: "[32, 64, 777]", to: "{values: [32, 64, 777], when: m > 16}", why: "TILE only varies when m > 16"},
		{from: "{max: 64}", to: "{max: 8}", why: "above the limit of 8"},
		{from: "constraints: [TILE > 0]", to: "requires: {small batches: m < 8 or arch >= 90}", why: "small batches"},
	} {
		t.Run(edit.why, func(t *testing.T) {
			db, manifest := tiledStore(t)
			checkSays(t, "777", "export", "--db", db, "-o", "-")
			replaceFile(t, manifest, strings.Replace(tiledManifest, edit.from, edit.to, 1))

			checkSays(t, edit.why, "status", "--db", db)
			checkSays(t, `"state": "illegal"`, "status", "--db", db, "--json")
			for format, shipped := range map[string]string{"json": `"TILE":777`, "flat": "777", "csv": ",777,", "header": "TILE=777"} {
				if text := checkSays(t, edit.why, "export", "--db", db, "--format", format, "-o", "-"); strings.Contains(text, shipped) {
					t.Errorf("the %s export has the winner", format)
				}
			}
			path := db + ".json"
			checkSays(t, `"illegal": 1`, "export", "--db", db, "--json", "-o", path)
			if answer, _, _ := tuna(t, "lookup", "--map", path, "m=16", "n=64", "k=64"); strings.Contains(answer, "exact") {
				t.Errorf("lookup gave %s", answer)
			}

			replaceFile(t, manifest, tiledManifest)
			checkSays(t, "winners: 2", "status", "--db", db)
		})
	}
}

func TestAStaleWinnerOutlivesANewParameter(t *testing.T) {
	db, manifest := tiledStore(t)
	replaceFile(t, manifest, strings.Replace(tiledManifest, "parameters:", "parameters:\n  UNROLL: [1, 2]", 1))
	replaceFile(t, filepath.Join(filepath.Dir(manifest), "tiled.cu"), `extern "C" __global__ void tiled(float* y) { y[0] = UNROLL; }`)
	checkSays(t, "winners: 2, stale: 2", "export", "--db", db, "-o", "-")
}

func TestAProvisionalWinnerIsMarked(t *testing.T) {
	db, _ := tiledStore(t)
	for command, mark := range map[string]string{
		"status":        "tuned, provisional",
		"status --json": `"provisional": true`,
		"export -o -":   `"provisional":true`,
		"report -o -":   `"provisional"`,
	} {
		if text := checkSays(t, mark, append(strings.Fields(command), "--db", db)...); strings.Count(text, mark) != 1 {
			t.Errorf("%s marks %d winners", command, strings.Count(text, mark))
		}
	}
}
