package cuda

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Version is a CUDA version, as 1000 * major + 10 * minor.
type Version int

func (v Version) major() int { return int(v) / 1000 }

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.major(), v%1000/10) }

// NVRTC is NVIDIA's run-time compiler. It needs no GPU and no driver.
type NVRTC struct {
	Path     string
	Version  Version
	Includes []string // the toolkit's headers, if there are any

	lib   *library
	archs []int32
}

// OpenNVRTC loads one copy of NVRTC.
func OpenNVRTC(path string) (*NVRTC, error) {
	lib, err := open(path)
	if err != nil {
		return nil, err
	}
	var major, minor int32
	if err := lib.call("nvrtcVersion", &major, &minor); err != nil {
		return nil, err
	}
	lib.describe = func(code int) string { return textAt(lib.invoke("nvrtcGetErrorString", code)) }
	n := &NVRTC{Path: path, Version: Version(1000*major + 10*minor), Includes: toolkitIncludes(path), lib: lib}
	// NVRTC opens its builtins by bare name, which finds them only if they are already loaded or on
	// the loader's path. If they are neither, compiling says so.
	_, _ = open(filepath.Join(filepath.Dir(path), "libnvrtc-builtins.so."+n.Version.String()))

	var count int32
	if err := lib.call("nvrtcGetNumSupportedArchs", &count); err != nil {
		return nil, err
	}
	n.archs = make([]int32, count)
	return n, lib.call("nvrtcGetSupportedArchs", n.archs)
}

// oldestNVRTC holds the architectures that need more than 12.0. That version does list sm_90, but
// lacks st.async, with which the blocks of a cluster hand each other partial sums.
var oldestNVRTC = map[int]Version{
	90:  12010,
	100: 12080, 101: 12080, 120: 12080,
	103: 12090, 121: 12090,
	88: 13000, 110: 13000,
}

// Suits returns nil, or why this NVRTC's cubins would not run on an architecture under a driver.
// Zero stands for any.
func (n *NVRTC) Suits(arch int, driver Version) error {
	switch {
	case n.Version < 12000:
		return fmt.Errorf("NVRTC %s is too old: tuna needs 12.0 or later", n.Version)
	case n.Version < oldestNVRTC[arch]:
		return fmt.Errorf("NVRTC %s is too old for sm_%d, which needs %s or later", n.Version, arch, oldestNVRTC[arch])
	case arch != 0 && !slices.Contains(n.archs, int32(arch)):
		return fmt.Errorf("NVRTC %s cannot compile for sm_%d", n.Version, arch)
	case driver != 0 && n.Version.major() > driver.major():
		return fmt.Errorf("NVRTC %s is too new for this driver, which runs CUDA %s (12 needs driver 525, and 13 needs 580)",
			n.Version, driver)
	}
	return nil
}

// suitsAll is Suits for several architectures, or for none.
func (n *NVRTC) suitsAll(archs []int, driver Version) error {
	for _, arch := range append([]int{0}, archs...) {
		if err := n.Suits(arch, driver); err != nil {
			return err
		}
	}
	return nil
}

// installHint names a version that suits all of archs, and says how to get it. That is 12.9 where
// it can be, since 13 needs a newer driver and drops the cards before sm_75.
func installHint(archs []int) string {
	const orChoose = ", or set TUNA_NVRTC to a libnvrtc.so or its folder"
	const newestKnownArch = 121
	needs13 := slices.ContainsFunc(archs, func(arch int) bool { return oldestNVRTC[arch] >= 13000 })
	switch {
	case len(archs) > 0 && slices.Max(archs) > newestKnownArch:
		return "Install an NVRTC newer than 13.0, with `pip install -U nvidia-cuda-nvrtc`" + orChoose
	case needs13 && slices.Min(archs) < 75:
		return "No version suits all of these cards; take them one at a time, with --gpu"
	case needs13:
		return "Install NVRTC 13.0, with `conda install -c conda-forge cuda-nvrtc=13.0`\n" +
			"or `pip install 'nvidia-cuda-nvrtc==13.0.*'`" + orChoose
	}
	return "Install NVRTC 12.9, with `make nvrtc` in tuna's checkout, `conda install -c conda-forge cuda-nvrtc=12.9`\n" +
		"or `pip install 'nvidia-cuda-nvrtc-cu12==12.9.*'`" + orChoose
}

// FindNVRTC returns the first NVRTC that suits every one of archs under a driver.
func FindNVRTC(driver Version, archs ...int) (*NVRTC, error) {
	lines := []string{"found no suitable NVRTC, the CUDA compiler library"}
	for _, path := range candidates("libnvrtc", "TUNA_NVRTC") {
		n, err := OpenNVRTC(path)
		if err != nil && !strings.Contains(path, "/") {
			continue // a bare name was only a guess
		}
		if err == nil {
			err = n.suitsAll(archs, driver)
		}
		if err == nil {
			return n, nil
		}
		lines = append(lines, fmt.Sprintf("  %s: %v", path, err))
	}
	return nil, errors.New(strings.Join(append(lines, installHint(archs)), "\n"))
}
