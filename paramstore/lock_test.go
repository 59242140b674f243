package paramstore

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// accessModes returns how this process has a file open: O_RDONLY, O_WRONLY or O_RDWR for each descriptor.
func accessModes(t *testing.T, path string) (modes []int) {
	want, err := os.Stat(path)
	must(t, err)
	links, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
	for _, link := range links {
		if info, err := os.Stat(link); err != nil || !os.SameFile(info, want) {
			continue
		}
		fd, _ := strconv.Atoi(filepath.Base(link))
		flags, _, _ := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFL, 0)
		modes = append(modes, int(flags)&syscall.O_ACCMODE)
	}
	return modes
}

// NFS refuses an exclusive flock on a descriptor that cannot write, and a shared one on one that cannot read.
func TestLocksAreTakenAsNFSNeeds(t *testing.T) {
	s := newStore(t)
	equal(t, []int{os.O_RDWR}, accessModes(t, s.path+".lock"))
	must(t, s.update(func(*txn) error {
		equal(t, []int{os.O_RDWR}, accessModes(t, s.path))
		return nil
	}))
	must(t, s.view(func(*txn) error {
		equal(t, []int{os.O_RDONLY}, accessModes(t, s.path))
		return nil
	}))
}
