package python

import (
	"io/fs"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"
)

var (
	available    = regexp.MustCompile(`MemAvailable:\s*(\d+) kB`)
	unifiedGroup = regexp.MustCompile(`(?m)^0::(.*)`)
	memoryGroup  = regexp.MustCompile(`(?m)^\d+:memory:(.*)`)
	anonymous    = regexp.MustCompile(`(?m)^(?:anon|total_rss) (\d+)`)
)

// freeMemory returns the bytes that this process's children may take, given the root of the file
// system. A container or a Slurm job has a cgroup whose limit is far below the machine's memory.
func freeMemory(root fs.FS) int64 {
	find := func(file string, pattern *regexp.Regexp) string {
		text, _ := fs.ReadFile(root, file)
		if match := pattern.FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return ""
	}
	free := int64(math.MaxInt64)
	if kB, err := strconv.ParseInt(find("proc/meminfo", available), 10, 64); err == nil {
		free = kB << 10
	}
	for _, version := range []struct {
		mount, limit string
		group        *regexp.Regexp
	}{
		{mount: "sys/fs/cgroup", limit: "memory.max", group: unifiedGroup},
		{mount: "sys/fs/cgroup/memory", limit: "memory.limit_in_bytes", group: memoryGroup},
	} {
		folder := path.Join(version.mount, find("proc/self/cgroup", version.group))
		for ; strings.HasPrefix(folder, version.mount); folder = path.Dir(folder) {
			text, _ := fs.ReadFile(root, path.Join(folder, version.limit))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				// Cached files count towards a group's use, but give way.
				used, _ := strconv.ParseInt(find(path.Join(folder, "memory.stat"), anonymous), 10, 64)
				free = min(free, limit-used)
			}
		}
	}
	return free
}
