package manifest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

func TestSpace(t *testing.T) {
	const idle = "parameters:\n  MODE: [a, b]\n  DEPTH: {values: [1, 2, 3], when: MODE == 'b'}"
	for _, c := range []struct {
		name  string
		edits []string
		only  map[string][]any
		want  string // each config's values
	}{
		{"a division by zero rejects", []string{"[64, 128]", "[0, 64]", "THREADS <= 1024", "128 % THREADS == 0"}, nil, "64"},
		{"the card's limits", []string{"THREADS <= 1024", "THREADS <= sms and arch == 80"}, nil, "64"},
		{"an idle parameter stays at its first value", []string{"parameters:", idle, "[64, 128]", "[64]"}, nil,
			"a 1 64, b 1 64, b 2 64, b 3 64"},
		{"also when restricted", []string{"parameters:", idle, "[64, 128]", "[64]"}, map[string][]any{"DEPTH": {int64(3)}},
			"a 1 64, b 3 64"},
		{"pruning spares the default", []string{"[64, 128]", "[32, 64, 128]", "$", "prune: [THREADS > 64]"}, nil, "128, 32"},
		{"and what was asked for", []string{"$", "prune: [THREADS < 128]"}, map[string][]any{"THREADS": {int64(128)}}, "128"},
		{"nothing is legal", []string{"<= 1024", "> 1024"}, nil, ""},
	} {
		space, err := instance(t, files{"kernel.yaml": edited(t, c.edits...)}).Space(c.only)
		check(t, err)
		var configs []string
		for p := range space.All() {
			var values []string
			for i, v := range p {
				values = append(values, fmt.Sprint(space.Params[i].Values[v]))
			}
			configs = append(configs, strings.Join(values, " "))
		}
		slices.Sort(configs)
		if strings.Join(configs, ", ") != c.want {
			t.Errorf("%s: got %q, want %s", c.name, configs, c.want)
		}
	}
}

func TestIllegalDefaultGivesWayToItsNeighbour(t *testing.T) {
	in := instance(t, files{"kernel.yaml": edited(t, "[64, 128]", "[4096, 2048, 1024, 512]")})
	if in.Default.String() != "THREADS=1024" {
		t.Errorf("the default is %s", in.Default)
	}
}

func TestUnsupportedCardIsRefusedWithTheReason(t *testing.T) {
	_, err := bind(folder(t, files{"kernel.yaml": edited(t, "$", "requires: {clusters need sm_90: arch >= 90}")}),
		rules.Values{"n": int64(8)})
	wantMistake(t, err, "not supported on NVIDIA A100-SXM4-80GB (sm_80): clusters need sm_90")
}
