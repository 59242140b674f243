package parammap

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/rules"
)

var (
	alpha = GPU{Name: "Test GPU Alpha", Arch: 90, SMs: 4, MaxShared: 1024}
	beta  = GPU{Name: "Test GPU Beta", Arch: 90, SMs: 8, MaxShared: 1024}
)

func ok[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func values(text string) Values { return ok(rules.ParseValues(text)) }

// fixture has the kernel toy, whose tile must divide n and fit in shared memory.
func fixture() *Map { return ok(Read("../testdata/v1.json")) }

func describeResult(r *Result, err error) string {
	if err != nil {
		return err.Error()
	}
	text := string(r.Match) + " " + r.Config.String()
	for i, on := range []bool{r.OtherGPU, r.Stale, r.Replayed} {
		if on {
			text += []string{" other", " stale", " replayed"}[i]
		}
	}
	return text
}

func TestFind(t *testing.T) {
	m := fixture()
	for _, c := range []struct {
		why           string
		gpu           GPU
		problem, want string
	}{
		{"tuned", alpha, "m=16 n=64 k=128", "exact mode=plain tile=64"},
		{"spelt otherwise", alpha, "m=16.0 n=0x40 k=128 format=FP4 group=0", "exact mode=plain tile=64"},
		{"nearer in log space", alpha, "m=5 n=64 k=128", "nearest mode=plain tile=64"},
		{"nearer below", alpha, "m=3 n=64 k=128", "nearest mode=split tile=16"},
		{"a tie takes the larger batch", alpha, "m=4 n=64 k=128", "nearest mode=plain tile=64"},
		{"the nearest is illegal", alpha, "m=16 n=96 k=128", "nearest mode=split tile=16"},
		{"an idle parameter is reset", alpha, "m=1 n=64 k=32", "nearest mode=plain tile=16"},
		{"every entry is illegal", alpha, "m=16 n=72 k=128", "default mode=plain tile=8"},
		{"other attributes never serve", alpha, "m=16 n=64 k=128 group=128", "default mode=plain tile=8"},
		{"stale", alpha, "m=16 n=64 k=128 format=nf4", "exact mode=plain tile=32 stale"},
		{"replayed", alpha, "m=4 n=64 k=128 format=int4", "exact mode=plain tile=16 replayed"},
		{"its own card first", beta, "m=1 n=64 k=128", "nearest mode=split tile=32"},
		{"then the same capability", beta, "m=16 n=80 k=128", "nearest mode=split tile=16 other"},
		{"under the asking card's limits", GPU{Name: "Small", Arch: 90, SMs: 1, MaxShared: 512}, "m=16 n=64 k=128", "nearest mode=split tile=32 other"},
		{"a slice of a card is another card", GPU{Name: alpha.Name, Arch: 90, SMs: 2, MaxShared: 1024}, "m=1 n=64 k=128", "nearest mode=split tile=16 other"},
		{"never another capability", GPU{Name: "Old", Arch: 80, SMs: 4, MaxShared: 1024}, "m=16 n=64 k=128", "default mode=plain tile=8"},
		{"a missing size", alpha, "m=1 n=64", "the dimension k is missing"},
		{"a bad size", alpha, "m=0 n=64 k=128", "m must be positive, not 0"},
		{"a typo", alpha, "m=1 n=64 k=128 fromat=fp4", `unknown key "fromat"; did you mean "format"?`},
	} {
		if got := describeResult(m.Find(c.gpu, "toy", values(c.problem))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.why, got, c.want)
		}
	}
}

func TestFindMissesClearly(t *testing.T) {
	for gpu, want := range map[GPU]string{alpha: "tiles divide n", {Name: "Older", Arch: 60}: "needs sm_70"} {
		if _, err := fixture().Find(gpu, "toy", values("m=1 n=63 k=128")); !errors.Is(err, ErrNoConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFindPrefersTheSameShapeAndMeasuredEntries(t *testing.T) {
	m := fixture()
	near, replayed := m.Entries[0], m.Entries[0]
	near.Problem, near.Config = values("format=fp4 m=1024 n=128 k=128"), values("tile=32 mode=plain")
	replayed.Problem, replayed.Replayed = values("format=fp4 m=1024 n=64 k=128"), true
	m.Entries = append(m.Entries, near, replayed)
	if got := describeResult(m.Find(alpha, "toy", Values{"m": 1024, "n": int32(64), "k": uint(128)})); got != "nearest mode=plain tile=64" {
		t.Error(got)
	}
}

func TestKernelWithoutRulesMatchesOnlyExactly(t *testing.T) {
	m := fixture()
	m.Kernels = nil
	if got := describeResult(m.Find(alpha, "toy", values("format=fp4 m=1 n=64 k=128"))); got != "exact mode=split tile=16" {
		t.Error(got)
	}
	if _, err := m.Find(alpha, "toy", values("format=fp4 m=2 n=64 k=128")); !errors.Is(err, ErrNoConfig) {
		t.Error(err)
	}
}

func TestSelectorAgreesWithFindAndStaysBounded(t *testing.T) {
	m := fixture()
	s := ok(m.Selector(alpha, "toy", nil))
	var group sync.WaitGroup
	for worker := range int64(4) {
		group.Go(func() {
			for i := range int64(remembered / 2) {
				batch, n := 1+i, 61+worker
				got := describeResult(s.Lookup(batch, n, 128))
				if i < 50 && got != describeResult(m.Find(alpha, "toy", Values{"m": batch, "n": n, "k": 128})) {
					t.Errorf("m=%d n=%d: %s", batch, n, got)
				}
			}
		})
	}
	if group.Wait(); len(s.memo) != remembered {
		t.Errorf("it remembers %d answers", len(s.memo))
	}
	if allocations := testing.AllocsPerRun(100, func() { _, _ = s.Lookup(24, 64, 128) }); allocations != 0 {
		t.Errorf("a repeated lookup allocates %v times", allocations)
	}
}

func TestSelectorRefusesMistakes(t *testing.T) {
	m := fixture()
	for _, attributes := range []Values{{"format": "fp5"}, {"m": 1}} {
		if _, err := m.Selector(alpha, "toy", attributes); err == nil {
			t.Errorf("%v was accepted", attributes)
		}
	}
	if got := describeResult(ok(m.Selector(alpha, "toy", nil)).Lookup(1, 64)); !strings.Contains(got, "[m n k]") {
		t.Error(got)
	}
}

func TestGPU(t *testing.T) {
	for name, want := range map[string]string{"ALPHA": alpha.Name, "a6000": "NVIDIA RTX A6000", "test gpu": "say which", "": "say which", "h1000": `did you mean "h100"`} {
		gpu, err := fixture().GPU(name)
		if gpu.Name != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %v, %v; want %s", name, gpu, err, want)
		}
	}
}

func TestParse(t *testing.T) {
	text := string(ok(os.ReadFile("../testdata/v1.json")))
	if m, err := Parse([]byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))); err != nil || Diff(fixture(), m, 0).Unchanged != 5 {
		t.Errorf("with a BOM and CRLF: %v", err)
	}
	if _, err := Parse([]byte(`{"entries": {}, "version": 2}`)); !errors.Is(err, ErrNewer) {
		t.Errorf("a newer map: %v", err)
	}
	edit := func(from, to string) string { return strings.Replace(text, from, to, 1) }
	for _, bad := range []string{
		"", "null", "[]", `{"64_1_128": {"tile": 8}}`, text[:len(text)/2], edit(`"time_us":1000`, `"time_us":0`), edit(`"m":1,`, `"m":16,`),
		edit(`"multiple_of": 32`, `"multiple_of": 0`), edit(`"default": 0`, `"default": 9`), edit(`"arch >= 70"`, "null"),
		edit(`"tile * 16"`, "null"), edit(`"tile * 16"`, `"tile *"`), edit(`"rules"`, `"other"`),
	} {
		if _, err := Parse([]byte(bad)); !errors.Is(err, ErrNotMap) {
			t.Errorf("got %v for %.60q", err, bad)
		}
	}
}

func TestNeedsNoCgoAndNoStore(t *testing.T) {
	imports := string(ok(exec.Command("go", "list", "-deps", ".").Output()))
	if strings.Contains(imports, "runtime/cgo") || strings.Contains(imports, "bbolt") {
		t.Error(imports)
	}
}

func BenchmarkRepeatedLookup(b *testing.B) {
	s := ok(fixture().Selector(alpha, "toy", nil))
	b.ReportAllocs()
	for i := int64(0); b.Loop(); i++ {
		ok(s.Lookup(1+i%256, 8192, 28672))
	}
}
