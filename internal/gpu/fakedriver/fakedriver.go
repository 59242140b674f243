// Package fakedriver stands in for NVIDIA's driver, NVML and cuBLAS in tests, so that the worker, the
// runner, whole commands and the programs that run bundles can run without a GPU. Only tests import it.
//
// Device memory is host memory, graphs replay, and events read a virtual clock, so times are exact.
// Cubins come from the real NVRTC but never run: the fake knows the worker's tools and the scripted
// kernel by their names, and does their work in C. Any other kernel does nothing, and with
// FAKE_CUDA_TRUSTING=1 it passes every check all the same, so that a built-in kernel can be tuned.
// scripted/kernel.yaml lists the ways in which the scripted kernel can go wrong.
package fakedriver

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

//go:embed c scripted
var files embed.FS

// Variables that a test may set for the processes that it then starts.
const (
	// MemoryVariable is each card's memory in MiB. It is 1024 if unset.
	MemoryVariable = "FAKE_CUDA_MEMORY_MIB"
	// CublasLoadVariable is how many milliseconds of virtual time cuBLAS takes to load.
	CublasLoadVariable = "FAKE_CUBLAS_LOAD_MS"
	// HangVariable is how many seconds of virtual time pass as a kernel hangs. It is an hour if unset.
	HangVariable = "FAKE_CUDA_HANG_S"
	// DriverVariable is the driver's CUDA version, in the units of cuDriverGetVersion.
	DriverVariable = "FAKE_CUDA_VERSION"
	// TraceVariable names a file that gets a line for each launch, with its geometry and arguments.
	TraceVariable = "FAKE_CUDA_TRACE"
	// NoNVMLVariable, if 1, keeps NVML from starting.
	NoNVMLVariable = "FAKE_NO_NVML"
	// HiddenCardsVariable is how many cards nvidia-smi lists before those that CUDA shows.
	HiddenCardsVariable = "FAKE_HIDDEN_CARDS"
	// LogVariable names a file that gets a line for each context that is made ("context"), and for each
	// launch of the scripted kernel outside a graph ("launch").
	LogVariable = "FAKE_CUDA_LOG"
)

const (
	cardsVariable    = "FAKE_CUDA_CARDS"
	programsVariable = "FAKE_CUDA_PROGRAMS"
	folderVariable   = "FAKE_CUDA_FOLDER"
)

// Virtual times, in microseconds, as c/fake.h has them.
const (
	LaunchUS = 5  // added to a launch that is not in a graph
	CublasUS = 78 // any product; outside a graph, cuBLAS takes as long again to choose its kernel
	FloorUS  = 2  // the read floor, of any size
)

// Card is a scripted device. Its UUID ends in its index, and its L2 has 64 KiB.
type Card struct {
	Name         string
	Arch, SMs    int
	MaxShared    int
	ClockPercent int  // of the default SM clock
	MIG          bool // it is a part of a card, so NVML tells no utilization
	Programs     []Program
}

// Program is another process on a card.
type Program struct {
	Name     string
	PID      int
	Graphics bool // it draws, and has no compute context
	Percent  int  // of the time for which it occupies the card
}

// H100 is an idle card at its full clock.
var H100 = Card{Name: "NVIDIA H100 80GB HBM3", Arch: 90, SMs: 132, MaxShared: 232448, ClockPercent: 100}

// Driver is a folder with the libraries and the scripted kernel.
type Driver struct{ folder string }

// Build compiles the fake into an empty folder. That takes about a second, so do it once for a package.
func Build(folder string) (Driver, error) {
	if err := os.CopyFS(folder, files); err != nil {
		return Driver{}, err
	}
	sources, err := fs.Glob(files, "c/*.c")
	if err != nil {
		return Driver{}, err
	}
	args := append([]string{"-shared", "-fPIC", "-O1", "-Wall", "-Wl,-Bsymbolic", "-o", "libcuda.so.1"}, sources...)
	cc := exec.Command("cc", append(args, "-lm")...)
	cc.Dir = folder
	if output, err := cc.CombinedOutput(); err != nil {
		return Driver{}, fmt.Errorf("compiling the fake driver: %w\n%s", err, output)
	}
	// The loader opens a file once under all its names, so the three share the clock.
	for _, name := range []string{"libnvidia-ml.so.1", "libcublas.so.12"} {
		if err := os.Symlink("libcuda.so.1", filepath.Join(folder, name)); err != nil {
			return Driver{}, err
		}
	}
	return Driver{folder: folder}, nil
}

// Env returns what to add to a new process's environment for it to see these cards and no others.
// The loader reads its path only when a process starts.
func (d Driver) Env(cards ...Card) []string {
	var lines, programs strings.Builder
	for i, c := range cards {
		fmt.Fprintln(&lines, c.Arch, c.SMs, c.MaxShared, bit(c.MIG), c.ClockPercent, c.Name)
		for _, p := range c.Programs {
			fmt.Fprintln(&programs, i, p.PID, bit(p.Graphics), p.Percent, p.Name)
		}
	}
	return []string{
		"LD_LIBRARY_PATH=" + d.folder + ":" + os.Getenv("LD_LIBRARY_PATH"),
		"TUNA_CUBLAS=" + d.folder,
		folderVariable + "=" + d.folder,
		cardsVariable + "=" + lines.String(),
		programsVariable + "=" + programs.String(),
	}
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// Library returns the path of the fake, for a program to link with.
func (d Driver) Library() string { return filepath.Join(d.folder, "libcuda.so.1") }

// Manifest returns the path of the scripted kernel's manifest.
func (d Driver) Manifest() string { return filepath.Join(d.folder, "scripted", "kernel.yaml") }

// Current returns the driver that this process was started with, as the tests under Main are.
func Current() Driver { return Driver{folder: os.Getenv(folderVariable)} }

// Main runs all of a package's tests on the fake, in a new process with a cubin cache of its own,
// and returns their exit status. Call it from TestMain.
func Main(m *testing.M, cards ...Card) int {
	if Current().folder != "" {
		return m.Run()
	}
	if err := runAgain(cards); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func runAgain(cards []Card) error {
	folder, err := os.MkdirTemp("", "fakedriver")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	driver, err := Build(folder)
	if err != nil {
		return err
	}
	tests := exec.Command("/proc/self/exe", os.Args[1:]...)
	tests.Env = append(os.Environ(), driver.Env(cards...)...)
	tests.Env = append(tests.Env, "TUNA_CACHE="+filepath.Join(folder, "cache"))
	tests.Stdout = os.Stdout
	tests.Stderr = os.Stderr
	return tests.Run()
}
