package main

import (
	"archive/zip"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// syntheticStore makes a store of gemm problems, from m = 1 up, whose winners are the default config.
func syntheticStore(tb testing.TB, problems, trials int) (path string) {
	k, err := kernels.Load("gemm")
	if err != nil {
		tb.Fatal(err)
	}
	path = filepath.Join(tb.TempDir(), "tuna.db")
	store, err := paramstore.Open(path, paramstore.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	defer store.Close()
	for m := range int64(problems) {
		if err := store.Commit(syntheticUpdate(tb, k, m+1, trials)); err != nil {
			tb.Fatal(err)
		}
	}
	return path
}

func syntheticUpdate(tb testing.TB, k *manifest.Kernel, m int64, trials int) paramstore.Update {
	gpu := gpus.Spec{Name: "Test GPU", Arch: 86, SMs: 84, MaxShared: 101376}
	build := paramstore.Build{Source: k.Hash, NVRTC: "12.9"}
	problem := rules.Values{"format": "fp4", "m": m, "n": int64(4096), "k": int64(4096)}
	in, err := k.Bind(problem, gpu)
	if err != nil {
		tb.Fatal(err)
	}
	u := paramstore.Update{
		Problem: paramstore.Problem{
			Key: parammap.NewKey(gpu, k.Name, problem, false),
			GPU: gpu, Values: problem, Origin: k.Origin, Rules: k.Rules, Build: build,
		},
		Winner: &paramstore.Winner{Config: in.Default, Build: build, TimeUS: 1000, Trials: 1},
	}
	const card = "GPU-00000000-0000-0000-0000-000000000000"
	for i := range int64(trials) {
		config := maps.Clone(in.Default)
		config["split"] = i
		u.Trials = append(u.Trials, paramstore.Trial{Config: config, TimeUS: 1000, Card: card, At: time.Now()})
	}
	return u
}

func TestExportBundle(t *testing.T) {
	if _, err := cuda.FindNVRTC(0); err != nil {
		t.Skip(err)
	}
	path := filepath.Join(t.TempDir(), "bundle.zip")
	db := syntheticStore(t, 1, 1)
	if _, stderr, status := tuna(t, "export", "--db", db, "--format", "bundle", "-o", path); status != 0 {
		t.Fatal(stderr)
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	if !slices.ContainsFunc(archive.File, func(f *zip.File) bool { return strings.HasSuffix(f.Name, ".cubin") }) {
		t.Error("the bundle has no cubin")
	}
}

// BenchmarkMillionTrials runs each command in a process of its own, and reports that one's peak memory.
func BenchmarkMillionTrials(b *testing.B) {
	const problems, trials = 5000, 200
	db := syntheticStore(b, problems, trials)
	folder := b.TempDir()
	info, _ := os.Stat(db)
	b.Logf("%d problems of %d trials take %d MB", problems, trials, info.Size()/1e6)
	if _, stderr, status := tuna(b, "export", "--db", db, "--format", "t4", "--set", "m=1", "-o", folder); status != 0 {
		b.Fatal(stderr)
	}
	for _, command := range []string{"status", "export -o -", "tune --replay " + folder} {
		b.Run(strings.Fields(command)[0], func(b *testing.B) {
			peak := int64(0)
			for b.Loop() {
				cmd := exec.Command("tuna", append(strings.Fields(command), "--db", db)...)
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
				peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			b.ReportMetric(float64(peak)/1000, "peak-MB")
		})
	}
}

func TestAWinnerThatHadOnlyScreeningIsNotShipped(t *testing.T) {
	db := filepath.Join(t.TempDir(), "tuna.db")
	entry := `{"gpu": "Test GPU", "kernel": "k", "problem": {"m": 1}, "config": {"x": 1}, "time_us": 1, "provisional": true}`
	if err := os.WriteFile(db+".json", []byte(`{"version": 1, "entries": [`+entry+`]}`), 0o644); err != nil {
		t.Fatal(err)
	}
	tuna(t, "merge", "--db", db, db+".json")
	if _, stderr, status := tuna(t, "export", "--db", db, "-o", "-"); status != 1 || !strings.Contains(stderr, "has not had the long check") {
		t.Errorf("exit status %d:\n%s", status, stderr)
	}
}
