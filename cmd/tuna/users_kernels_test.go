package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
)

// Kernels as their authors wrote them: each compiles, or the dry run says what to change.
func TestDryRun_UsersKernels(t *testing.T) {
	nvrtc, err := cuda.FindNVRTC(0, 90)
	if err != nil {
		t.Skip(err)
	}
	_, noNVCC := cuda.FindNVCC(t.Context(), 0, 90)
	const bothCompile, oneCompiles, noneCompiles = `sm_90 +2 +0 `, `sm_90 +1 +1 `, `sm_90 +0 +2 `
	addNVCC := [2]string{"source:", "compiler: nvcc\nsource:"}
	for _, c := range []struct {
		name, file    string
		edit          [2]string
		counts, cause string
		nvcc, toolkit bool
	}{
		{file: "t1-kernel-tuner-macro/t1.json", counts: bothCompile},
		{file: "t1-empty-option/t1.json", counts: bothCompile},
		{file: "std-headers/kernel.yaml", counts: bothCompile},
		{file: "std-macros/kernel.yaml", counts: bothCompile},
		{file: "uint-types/kernel.yaml", counts: bothCompile},
		{file: "uint-types/kernel.yaml", name: "its own uint", edit: [2]string{"kernel.cu", "own_uint.cu"}, counts: bothCompile},
		{file: "unnamed-namespace/kernel.yaml", counts: bothCompile},
		{file: "unnamed-namespace/kernel.yaml", name: "nvcc", edit: addNVCC, nvcc: true, counts: bothCompile},
		{file: "unnamed-namespace/kernel.yaml", name: "a slip", edit: [2]string{"entry: negate", "entry: negat"},
			counts: noneCompiles, cause: `did you mean "?negate`},
		{file: "narrow-types/kernel.yaml", counts: bothCompile},
		{file: "strided-map/kernel.yaml", counts: bothCompile},
		{file: "time-steps/kernel.yaml", counts: bothCompile},
		{file: "struct-argument/kernel.yaml", counts: bothCompile},
		{file: "struct-argument/kernel.yaml", name: "a wide member", edit: [2]string{"f32: 2", "f64: 2"},
			counts: noneCompiles, cause: "argument 1 has 24 bytes, not 32"},
		{file: "static-shared-error/kernel.yaml", counts: oneCompiles,
			cause: `WORDS=13000.*\n *ptxas error.*uses too much shared data \(0xcb20 bytes, 0xc000 max\)`},
		{file: "block-too-large/kernel.yaml", counts: oneCompiles, cause: `THREADS=2048.*\n.*the limit is 1024`},
		{file: "missing-argument/kernel.yaml", counts: noneCompiles, cause: "takes 4 arguments, not 3"},
		{file: "missing-argument/kernel.yaml", name: "a bool", edit: [2]string{"{i32: n}", "{i32: n}, {bool: n}"}, counts: bothCompile},
		{file: "host-code/kernel.yaml", nvcc: true, counts: bothCompile},
		{file: "host-code/kernel.yaml", name: "NVRTC", edit: [2]string{"compiler: nvcc", ""}, counts: noneCompiles, cause: "compiler: nvcc"},
		{file: "cub-header/kernel.yaml", counts: noneCompiles, cause: "compiler: nvcc"},
		{file: "cub-header/kernel.yaml", name: "nvcc", edit: addNVCC, nvcc: true, counts: bothCompile},
		{file: "parameter-named-t/kernel.yaml", toolkit: true, counts: noneCompiles, cause: "the macro T clashes.*macro: TUNED_T"},
	} {
		t.Run(filepath.Join(filepath.Dir(c.file), c.name), func(t *testing.T) {
			if c.nvcc && noNVCC != nil {
				t.Skip(noNVCC)
			}
			if c.toolkit && nvrtc.Includes == nil {
				t.Skip("needs the toolkit's headers")
			}
			manifest := editedCopy(t, filepath.Join("testdata/kernels", c.file), c.edit)
			stdout, stderr, status := tuna(t, "tune", "--dry-run", "--gpu", "h100", "--trials", "2", "--shapes", manifest)
			counted := regexp.MustCompile(c.counts).MatchString(stdout)
			explained := regexp.MustCompile(c.cause).MatchString(stdout + stderr)
			if !counted || !explained || (status != 0) != (c.counts == noneCompiles) {
				t.Errorf("exit status %d; want %q and %q in\n%s%s", status, c.counts, c.cause, stdout, stderr)
			}
		})
	}
}

func TestGPUUsersKernels(t *testing.T) {
	devices, _ := cuda.Devices()
	if len(devices) == 0 {
		t.Skip("needs a GPU")
	}
	for _, name := range []string{"struct-argument", "narrow-types", "strided-map", "time-steps", "host-code"} {
		t.Run(name, func(t *testing.T) {
			if name == "strided-map" && devices[0].Arch < 90 {
				t.Skip("needs sm_90")
			}
			if _, err := cuda.FindNVCC(t.Context(), devices[0].Driver); name == "host-code" && err != nil {
				t.Skip(err)
			}
			stdout, stderr, status := tuna(t, "verify", "--sample", "2", "--shapes", filepath.Join("testdata/kernels", name, "kernel.yaml"))
			if status != 0 {
				t.Errorf("exit status %d:\n%s%s", status, stdout, stderr)
			}
		})
	}
}

// editedCopy copies a file's folder, replaces some text in the file, and returns its new path.
func editedCopy(t *testing.T, file string, edit [2]string) string {
	t.Helper()
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(filepath.Dir(file))); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	copied := filepath.Join(folder, filepath.Base(file))
	if err := os.WriteFile(copied, bytes.Replace(text, []byte(edit[0]), []byte(edit[1]), 1), 0o644); err != nil {
		t.Fatal(err)
	}
	return copied
}
