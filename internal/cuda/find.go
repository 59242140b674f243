package cuda

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// prefixes lists where a toolkit, a conda environment or a Python environment may be.
func prefixes() []string {
	list := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), os.Getenv("VIRTUAL_ENV")}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		for _, program := range []string{"nvcc", "python3"} {
			if _, err := os.Stat(filepath.Join(folder, program)); err == nil {
				list = append(list, filepath.Dir(folder))
			}
		}
	}
	if home, err := os.UserHomeDir(); err == nil {
		list = append(list, filepath.Join(home, ".local"))
	}
	list = append(list, "/usr/local/cuda", "/usr/local")
	// `make` fetches NVRTC into the checkout: beside bin/, or where this binary was built from.
	if program, err := os.Executable(); err == nil {
		list = append(list, filepath.Join(program, "../../.tools/nvrtc"))
	}
	if _, file, _, ok := runtime.Caller(0); ok {
		list = append(list, filepath.Join(file, "../../../.tools/nvrtc"))
	}
	return slices.DeleteFunc(list, func(p string) bool { return p == "" })
}

// candidates lists the files that may be a library, best first. If the variable `override` names a
// file or a folder, nothing else is tried.
func candidates(name, override string) []string {
	folders, sonames := prefixes(), []string{name + ".so.13", name + ".so.12"}
	chosen := os.Getenv(override)
	if chosen != "" {
		folders = []string{chosen}
	}
	var found, resolved []string
	for _, prefix := range folders {
		for _, within := range []string{".", "lib64", "lib", "nvidia/*/lib", "lib/python3*/*-packages/nvidia/*/lib"} {
			for _, soname := range sonames {
				matches, _ := filepath.Glob(filepath.Join(prefix, within, soname))
				for _, match := range matches {
					if target, err := filepath.EvalSymlinks(match); err == nil && !slices.Contains(resolved, target) {
						found, resolved = append(found, match), append(resolved, target)
					}
				}
			}
		}
	}
	if chosen == "" {
		return append(found, sonames...)
	} else if len(found) == 0 {
		return []string{chosen}
	}
	return found
}

// toolkitIncludes returns the folders with cuda_fp16.h and the like, preferring those that came
// with the library at path, or nil.
func toolkitIncludes(path string) []string {
	patterns := []string{filepath.Join(path, "../../include"), filepath.Join(path, "../../targets/*/include"), filepath.Join(path, "../../../cuda_runtime/include")}
	for _, prefix := range prefixes() {
		patterns = append(patterns, filepath.Join(prefix, "include"), filepath.Join(prefix, "targets/*/include"))
	}
	for _, pattern := range append(patterns, "/usr/include") {
		if matches, _ := filepath.Glob(filepath.Join(pattern, "cuda_fp16.h")); len(matches) > 0 {
			return []string{filepath.Dir(matches[0]), filepath.Join(matches[0], "../cccl")}
		}
	}
	return nil
}
