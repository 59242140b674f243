package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tuna-autotuner/tuna/internal/compile"
)

// meter watches what a run costs. The function that it returns closes the pool, since a child's
// CPU time is known only once it has ended, and prints the cost.
func (t *tuning) meter(pool *compile.Pool) func() {
	stop, peak := make(chan struct{}), make(chan int64)
	go func() {
		var most int64
		for stopped := false; !stopped; most = max(most, residentBytes()) {
			select {
			case <-stop:
				stopped = true
			case <-time.After(250 * time.Millisecond):
			}
		}
		peak <- most
	}()
	return func() {
		close(stop)
		bytes := <-peak
		pool.Close()
		var cpu time.Duration
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			_ = syscall.Getrusage(who, &usage) // it fails only for another `who`
			cpu += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
		t.note("%d cubins compiled; %.1f s of wall time, %.1f s of CPU; peak memory %d MiB",
			pool.Compiled(), time.Since(t.began).Seconds(), cpu.Seconds(), bytes>>20)
	}
}

// residentBytes adds up the memory of this process and its children. The pages of a library that
// they share count once for each, so it errs on the high side.
func residentBytes() (total int64) {
	const parentField, residentField = 1, 21 // after the name, in proc_pid_stat(5)
	self := fmt.Sprint(os.Getpid())
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) > residentField && (fields[parentField] == self || file == "/proc/"+self+"/stat") {
			pages, _ := strconv.ParseInt(fields[residentField], 10, 64)
			total += pages * int64(os.Getpagesize())
		}
	}
	return total
}
