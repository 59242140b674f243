package parammap

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/lookuptest"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

var alpha = GPU{Name: "Test GPU Alpha", Arch: 90, SMs: 4, MaxShared: 1024}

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
	return fmt.Sprintf("%s other_gpu=%v stale=%v replayed=%v", text, r.OtherGPU, r.Stale, r.Replayed)
}

func TestSharedLookupCases(t *testing.T) {
	m := ok(Read(lookuptest.Path("param_map.json")))
	for _, c := range lookuptest.Cases(t, "map") {
		want := c.Error
		if want == "" {
			result := Result{Match: Match(c.Match), Config: c.Config, OtherGPU: c.OtherGPU, Stale: c.Stale, Replayed: c.Replayed}
			want = describeResult(&result, nil)
		}
		if got := describeResult(m.Find(c.GPU, lookuptest.Kernel, c.Problem)); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", c.Why, got, want)
		}
	}
}

// shippedGemm returns the shipped map's gemm on the H100, with only the winners of batches up to a limit.
func shippedGemm(limit int64) *Selector {
	m := ok(Read("../../param_map.json"))
	m.Entries = slices.DeleteFunc(m.Entries, func(e Entry) bool { return e.Problem["m"].(int64) > limit })
	return ok(m.Selector(ok(m.GPU("h100")), "gemm", nil))
}

func TestDecodeWinnersDoNotServePrefill(t *testing.T) {
	if r := ok(shippedGemm(16).Lookup(2048, 8192, 8192)); r.Match != Default || r.Config["variant"] != "wgmma" {
		t.Error(describeResult(r, nil))
	}
}

func TestBatchesBetweenAndBeyondTunedOnesGetTheNearestWinner(t *testing.T) {
	gemm := shippedGemm(2048)
	llama70B := [][2]int64{{10240, 8192}, {8192, 8192}, {57344, 8192}, {8192, 28672}}
	for _, layer := range llama70B {
		n, k := layer[0], layer[1]
		nearest := map[int64]int64{3: 1, 24: 32, 100: 128, 700: 512, 16384: 2048}
		if k == 28672 { // two waves of this winner are predicted to be faster than the winner of 128
			nearest[100] = 64
		}
		for asked, tuned := range nearest {
			if got, want := ok(gemm.Lookup(asked, n, k)), ok(gemm.Lookup(tuned, n, k)); want.Match != Exact || got.Entry != want.Entry {
				t.Errorf("m=%d n=%d k=%d: got %+v, want the winner of m=%d", asked, n, k, got.Entry, tuned)
			}
		}
	}
}

func TestAMissIsErrNoConfig(t *testing.T) {
	for _, gpu := range []GPU{alpha, {Name: "Older", Arch: 60}} {
		if _, err := fixture().Find(gpu, "toy", values("m=1 n=63 k=128")); !errors.Is(err, ErrNoConfig) {
			t.Errorf("%s: got %v", gpu.Name, err)
		}
	}
}

func TestFindTakesAnyKindOfInteger(t *testing.T) {
	if r := ok(fixture().Find(alpha, "toy", Values{"m": 16, "n": int32(64), "k": uint(128)})); r.Match != Exact {
		t.Errorf("got %+v", r)
	}
}

func TestKernelWithoutRulesMatchesOnlyExactly(t *testing.T) {
	m := fixture()
	m.Kernels = nil
	got := describeResult(m.Find(alpha, "toy", values("format=fp4 m=1 n=64 k=128")))
	if !strings.HasPrefix(got, "exact mode=split tile=16") {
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
			for i := range int64(maxAnswers / 2) {
				batch, n := 1+i, 61+worker
				got := describeResult(s.Lookup(batch, n, 128))
				if i < 50 && got != describeResult(m.Find(alpha, "toy", Values{"m": batch, "n": n, "k": 128})) {
					t.Errorf("m=%d n=%d: %s", batch, n, got)
				}
			}
		})
	}
	group.Wait()
	if len(s.answers) != maxAnswers {
		t.Errorf("it remembers %d answers", len(s.answers))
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
	for name, want := range map[string]string{
		"ALPHA":    alpha.Name,
		"a6000":    "NVIDIA RTX A6000",
		"test gpu": "say which",
		"":         "say which",
		"h1000":    `did you mean "h100"`,
	} {
		gpu, err := fixture().GPU(name)
		if gpu.Name != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %v, %v; want %s", name, gpu, err, want)
		}
	}
}

func TestParse(t *testing.T) {
	text := string(ok(os.ReadFile("../testdata/v1.json")))
	m, err := Parse([]byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")))
	if err != nil || Diff(fixture(), m, 0).Unchanged != 5 {
		t.Errorf("with a BOM and CRLF: %v", err)
	}
	if _, err := Parse([]byte(`{"entries": {}, "version": 2}`)); !errors.Is(err, ErrNewer) {
		t.Errorf("a newer map: %v", err)
	}
	edit := func(from, to string) string { return strings.Replace(text, from, to, 1) }
	for _, bad := range []string{
		"", "null", "[]", `{"64_1_128": {"tile": 8}}`, text[:len(text)/2],
		edit(`"time_us":1000`, `"time_us":0`), edit(`"m":1,`, `"m":16,`),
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
