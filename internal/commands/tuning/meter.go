package tuning

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// meter watches the memory of this process and its children together. The kernel keeps a peak for
// each process but none for their sum, so that is sampled.
type meter struct {
	done chan struct{}
	peak chan int64
}

func startMeter() *meter {
	m := &meter{done: make(chan struct{}), peak: make(chan int64)}
	go m.watch()
	return m
}

func (m *meter) watch() {
	var most int64
	for {
		select {
		case <-time.After(250 * time.Millisecond):
			most = max(most, residentBytes())
		case <-m.done:
			m.peak <- max(most, residentBytes())
			return
		}
	}
}

// stop returns the most bytes that were resident at once.
func (m *meter) stop() int64 {
	close(m.done)
	return <-m.peak
}

// residentBytes adds up the memory of this process and its children. The pages of a library that
// they share count once for each, so it errs on the high side.
func residentBytes() int64 {
	const parentField, residentField = 1, 21 // after the name, in proc_pid_stat(5)
	self := strconv.Itoa(os.Getpid())
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	var pages int64
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // a process that has just ended has no fields
		// The name is in parentheses, and may itself hold spaces and parentheses.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= residentField {
			continue
		}
		if fields[parentField] == self || path == "/proc/"+self+"/stat" {
			resident, _ := strconv.ParseInt(fields[residentField], 10, 64)
			pages += resident
		}
	}
	return pages * int64(os.Getpagesize())
}

// cpuTime adds up this process's CPU time and that of its children that have ended.
func cpuTime() time.Duration {
	var total time.Duration
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // it fails only for another `who`
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
