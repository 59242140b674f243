package cuda

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// prefixes lists where a toolkit, a conda environment or a Python environment may be, best first.
func prefixes() []string {
	var list []string
	for _, variable := range []string{"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"} {
		if prefix := os.Getenv(variable); prefix != "" {
			list = append(list, prefix)
		}
	}
	list = append(list, prefixesOnPath()...)
	if home, err := os.UserHomeDir(); err == nil {
		list = append(list, filepath.Join(home, ".local"))
	}
	list = append(list, "/usr/local/cuda", "/usr/local")
	// `make` fetches NVRTC into the checkout: beside bin/, or where this binary was built from.
	if program, err := os.Executable(); err == nil {
		list = append(list, filepath.Join(program, "../../.tools/nvrtc"))
	}
	if _, file, _, ok := runtime.Caller(0); ok {
		list = append(list, filepath.Join(file, "../../../../.tools/nvrtc"))
	}
	return list
}

// prefixesOnPath lists the installations whose nvcc or Python is on the path.
func prefixesOnPath() (list []string) {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		for _, program := range []string{"nvcc", "python3"} {
			if _, err := os.Stat(filepath.Join(folder, program)); err == nil {
				list = append(list, filepath.Dir(folder))
			}
		}
	}
	return list
}

// libraryFolders are where a toolkit, conda and NVIDIA's wheels keep libraries under a prefix.
var libraryFolders = []string{".", "lib64", "lib", "nvidia/*/lib", "lib/python3*/*-packages/nvidia/*/lib"}

// candidates lists the files that may be a library, best first. If the variable `override` names a
// file or a folder, nothing else is tried.
func candidates(name, override string) []string {
	sonames := []string{name + ".so.13", name + ".so.12"}
	chosen := os.Getenv(override)
	if chosen == "" {
		// The bare names come last, for the loader to look up on its own path.
		return append(librariesUnder(prefixes(), sonames), sonames...)
	}
	if found := librariesUnder([]string{chosen}, sonames); len(found) > 0 {
		return found
	}
	return []string{chosen}
}

func librariesUnder(prefixes, sonames []string) []string {
	var found []string
	for _, prefix := range prefixes {
		for _, folder := range libraryFolders {
			for _, soname := range sonames {
				matches, _ := filepath.Glob(filepath.Join(prefix, folder, soname))
				found = append(found, matches...)
			}
		}
	}
	return distinctFiles(found)
}

// distinctFiles keeps the first path to each file, and drops broken links.
func distinctFiles(paths []string) (distinct []string) {
	var targets []string
	for _, path := range paths {
		target, err := filepath.EvalSymlinks(path)
		if err == nil && !slices.Contains(targets, target) {
			targets = append(targets, target)
			distinct = append(distinct, path)
		}
	}
	return distinct
}

// toolkitIncludes returns the folders with cuda_fp16.h and the like, preferring those that came
// with the library at path, or nil.
func toolkitIncludes(path string) []string {
	patterns := []string{
		filepath.Join(path, "../../include"),
		filepath.Join(path, "../../targets/*/include"),
		filepath.Join(path, "../../../cuda_runtime/include"), // the wheel beside NVRTC's
	}
	for _, prefix := range prefixes() {
		patterns = append(patterns, filepath.Join(prefix, "include"), filepath.Join(prefix, "targets/*/include"))
	}
	for _, pattern := range append(patterns, "/usr/include") {
		if matches, _ := filepath.Glob(filepath.Join(pattern, "cuda_fp16.h")); len(matches) > 0 {
			folder := filepath.Dir(matches[0])
			return []string{folder, filepath.Join(folder, "cccl")} // CUDA 13 keeps CUB and libcu++ in cccl
		}
	}
	return nil
}
