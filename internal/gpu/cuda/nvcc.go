package cuda

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// NVCC is the toolkit's compiler. Unlike NVRTC it takes host code and any header, and needs a host compiler.
type NVCC struct {
	Path    string
	Version Version
}

// FindNVCC returns the first nvcc whose cubins run on every one of archs under a driver. A driver
// of zero stands for any. If TUNA_NVCC names a program, nothing else is tried.
func FindNVCC(ctx context.Context, driver Version, archs ...int) (*NVCC, error) {
	var reasons strings.Builder
	for _, path := range nvccCandidates() {
		n, err := openNVCC(ctx, path, driver, archs)
		if err == nil {
			return n, nil
		}
		fmt.Fprintf(&reasons, "\n  %s: %v", path, err)
	}
	return nil, fmt.Errorf("found no suitable nvcc, which `compiler: nvcc` needs%s\n"+
		"Install the CUDA toolkit, or `conda install -c conda-forge cuda-nvcc=12.9`, or set TUNA_NVCC to the program", &reasons)
}

func nvccCandidates() []string {
	if chosen := os.Getenv("TUNA_NVCC"); chosen != "" {
		return []string{chosen}
	}
	var paths []string
	for _, prefix := range prefixes() {
		paths = append(paths, filepath.Join(prefix, "bin/nvcc"))
	}
	return distinctFiles(paths)
}

var nvccRelease = regexp.MustCompile(`release (\d+)\.(\d+)`)

func openNVCC(ctx context.Context, path string, driver Version, archs []int) (*NVCC, error) {
	about, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return nil, err
	}
	release := nvccRelease.FindStringSubmatch(string(about))
	if release == nil {
		return nil, fmt.Errorf("it is not nvcc: --version gave %.80q", about)
	}
	major, _ := strconv.Atoi(release[1])
	minor, _ := strconv.Atoi(release[2])
	n := &NVCC{Path: path, Version: Version(1000*major + 10*minor)}
	if driver != 0 && n.Version/1000 > driver/1000 {
		return nil, fmt.Errorf("nvcc %s is too new for this driver, which runs CUDA %s", n.Version, driver)
	}
	targets, err := exec.CommandContext(ctx, path, "--list-gpu-code").Output()
	if err != nil {
		return nil, err
	}
	for _, arch := range archs {
		if !slices.Contains(strings.Fields(string(targets)), fmt.Sprint("sm_", arch)) {
			return nil, fmt.Errorf("nvcc %s cannot compile for sm_%d", n.Version, arch)
		}
	}
	return n, nil
}

// supervised is a shell script that runs its arguments at a low priority. nvcc starts programs of
// its own, so the script kills its whole process group once descriptor 3 is closed. The kernel
// closes that even when tuna is killed.
const supervised = `{ read -r _ <&3; kill -KILL 0; } >/dev/null 2>&1 & exec nice -n 10 "$@"`

// Run returns all that nvcc printed. Its temporary files go into the folder scratch. No process
// outlives the call for long, nor the end of ctx.
func (n *NVCC) Run(ctx context.Context, scratch string, args []string) (string, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer theirs.Close()
	defer ours.Close()
	cmd := exec.CommandContext(ctx, "/bin/sh", slices.Concat([]string{"-c", supervised, "tuna-nvcc", n.Path}, args)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch, "LC_ALL=C") // the log is read, so it must be in English
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = ours.Close
	output, err := cmd.CombinedOutput()
	return string(output), err
}
