package tuning

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

func TestParseShard(t *testing.T) {
	for text, want := range map[string]Shard{"0/1": {Count: 1}, "3 / 4": {Index: 3, Count: 4}} {
		got, err := ParseShard(text)
		if err != nil || got != want {
			t.Errorf("%q is %v, with error %v", text, got, err)
		}
	}
	for _, text := range []string{"", "1", "4/4", "-1/4", "0/0", "a/2", "1/2/3"} {
		if _, err := ParseShard(text); !input.IsMistake(err) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestShareOf_KeepsEqualProblemsTogether(t *testing.T) {
	for shard, want := range map[Shard][]string{
		{}:                   {"a", "b", "A", "c"},
		{Index: 0, Count: 2}: {"a", "A", "c"},
		{Index: 1, Count: 2}: {"b"},
		{Index: 3, Count: 4}: {},
	} {
		got := shareOf(shard, []string{"a", "b", "A", "c"}, strings.ToLower)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("shard %v: %s", shard, diff)
		}
	}
}

func TestMeter_SeesThisProcess(t *testing.T) {
	if peak := startMeter().stop(); peak < 1<<20 {
		t.Errorf("a Go program cannot live in %d bytes", peak)
	}
}
