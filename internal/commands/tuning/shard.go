package tuning

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// Shard is one of several runs that share a shapes file's problems. The zero Shard takes them all.
type Shard struct {
	Index int // from 0
	Count int
}

// ParseShard reads I/N.
func ParseShard(text string) (Shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(strings.TrimSpace(before))
	count, countErr := strconv.Atoi(strings.TrimSpace(after))
	if indexErr != nil || countErr != nil || index < 0 || index >= count {
		return Shard{}, input.Errorf("--shard takes I/N with I from 0 to N-1, such as 0/4, not %q", text)
	}
	return Shard{Index: index, Count: count}, nil
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// shareOf gives the distinct problems to the shards in turn, and keeps the items of one shard.
// Items with the same problem stay together, so that no two shards tune it.
func shareOf[T any](s Shard, items []T, problemOf func(T) string) []T {
	if s.Count == 0 {
		return items
	}
	position := map[string]int{}
	return slices.DeleteFunc(items, func(item T) bool {
		problem := problemOf(item)
		if _, seen := position[problem]; !seen {
			position[problem] = len(position)
		}
		return position[problem]%s.Count != s.Index
	})
}
