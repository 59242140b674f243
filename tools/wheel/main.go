// Command wheel packs a tuna binary and the Python packages into a wheel, for users who have pip and
// no Go. Run it from the checkout, as `make dist` does:
//
//	go run ./tools/wheel BINARY FOLDER
package main

import (
	"debug/elf"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

//go:embed launcher.py
var launcher []byte

// PyTorch pins its own NVRTC, so the range is as wide as the built-in kernels allow. The runtime's
// wheel has the headers, such as cuda_fp16.h, that users' kernels include.
const metadata = `Metadata-Version: 2.4
Name: tuna-autotuner
Version: %s
Summary: A GPU kernel autotuner for CUDA and Triton, with the packages that run its results
License-Expression: Apache-2.0
License-File: LICENSE
Requires-Python: >=3.10
Requires-Dist: nvidia-cuda-nvrtc-cu12>=12.1
Requires-Dist: nvidia-cuda-runtime-cu12>=12.1
Provides-Extra: torch
Requires-Dist: torch>=2.6; extra == "torch"
`

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: go run ./tools/wheel BINARY FOLDER")
	}
	file, err := build(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(file)
}

func build(binary, folder string) (file string, err error) {
	version, err := packageVersion()
	if err != nil {
		return "", err
	}
	platform, err := platformOf(binary)
	if err != nil {
		return "", err
	}
	name := "tuna_autotuner-" + version
	tag := "py3-none-" + platform
	w := newWheel(name + ".dist-info")
	w.addFile("tuna_command/tuna", binary, executable)
	w.add("tuna_command/__init__.py", launcher, plain)
	if err := addPackages(w); err != nil {
		return "", err
	}
	w.addFile(w.info+"/licenses/LICENSE", "LICENSE", plain)
	w.add(w.info+"/METADATA", fmt.Appendf(nil, metadata, version), plain)
	w.add(w.info+"/WHEEL", fmt.Appendf(nil, "Wheel-Version: 1.0\nGenerator: tuna\nRoot-Is-Purelib: false\nTag: %s\n", tag), plain)
	const entryPoints = "[console_scripts]\ntuna = tuna_command:main\n\n[vllm.general_plugins]\ntuna = tuna_vllm:register\n"
	w.add(w.info+"/entry_points.txt", []byte(entryPoints), plain)
	file = filepath.Join(folder, name+"-"+tag+".whl")
	return file, w.save(file)
}

var versionLine = regexp.MustCompile(`(?m)^version = "(.+)"`)

func packageVersion() (string, error) {
	project, err := os.ReadFile("python/pyproject.toml")
	if err != nil {
		return "", err
	}
	match := versionLine.FindSubmatch(project)
	if match == nil {
		return "", errors.New("python/pyproject.toml has no version")
	}
	return string(match[1]), nil
}

// platformOf returns a binary's manylinux tag, which names the oldest glibc that it starts on.
func platformOf(binary string) (string, error) {
	program, err := elf.Open(binary)
	if err != nil {
		return "", err
	}
	defer program.Close()
	machine, known := map[elf.Machine]string{elf.EM_X86_64: "x86_64", elf.EM_AARCH64: "aarch64"}[program.Machine]
	if !known {
		return "", fmt.Errorf("there is no CUDA for %v", program.Machine)
	}
	symbols, err := program.ImportedSymbols()
	if err != nil {
		return "", err
	}
	newest := 17 // the oldest that pip knows on both machines
	for _, symbol := range symbols {
		var minor int
		if _, err := fmt.Sscanf(symbol.Version, "GLIBC_2.%d", &minor); err == nil {
			newest = max(newest, minor)
		}
	}
	return fmt.Sprintf("manylinux_2_%d_%s", newest, machine), nil
}

// addPackages leaves out what running or installing them from the checkout has left there.
func addPackages(w *wheel) error {
	const root = "python/src"
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "__pycache__" || strings.HasSuffix(name, ".egg-info"):
			return fs.SkipDir
		case !entry.IsDir():
			w.addFile(name, path.Join(root, name), plain)
		}
		return nil
	})
}
