package replay

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/transform"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

const oneResult = `{"configuration": {"x": 1}, "times": {"runtimes": [1]}}`

func resultsOf(results ...string) string { return `{"results": [` + strings.Join(results, ",") + `]}` }

func TestLoad_RefusesWhatIsTooLong(t *testing.T) {
	word := strings.Repeat("w", maxWordBytes+1)
	numbers := strings.Repeat("1,", maxResultBytes) + "1"
	for name, c := range map[string]struct{ text, want string }{
		"runtimes":   {text: resultsOf(`{"times": {"runtimes": [` + numbers + `]}}`), want: "limit of 4 MiB"},
		"names":      {text: `{"tune_params_keys": [` + numbers + `]}`, want: "limit of 4 MiB"},
		"other text": {text: `{"note": "` + numbers + `"}`, want: "limit of 4 MiB"},
		"a name":     {text: resultsOf(`{"configuration": {"` + word + `": 1}}`), want: "limit of 1024 bytes"},
		"a value":    {text: resultsOf(`{"configuration": {"x": "` + word + `"}}`), want: "limit of 1024 bytes"},
		"the kernel": {text: `{"metadata": {"kernel": "` + word + `"}, "results": [` + oneResult + `]}`, want: "limit of 1024 bytes"},
		"the problem": {
			text: `{"metadata": {"problem": {"m": [` + numbers[:maxProblemBytes] + `1]}}, "results": []}`,
			want: "the problem is longer",
		},
	} {
		_, err := Load(write(t, t.TempDir(), "big.json.gz", gzipped(c.text)))
		if !input.IsMistake(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %.200v, want %q", name, err, c.want)
		}
	}
}

// The budget is nearly spent to begin with, as it is by the earlier files of a large folder.
func TestLoad_FilesShareOneBudget(t *testing.T) {
	path := write(t, t.TempDir(), "r.json", resultsOf(oneResult, oneResult))
	for want, b := range map[string]*budget{
		"limit of 2000000 results": {results: maxResults - 3},
		"limit of 512 MiB":         {memory: maxMemory - 3*recordingCost/2},
	} {
		if _, err := loadFile(path, b); err != nil {
			t.Fatal(err)
		}
		if _, err := loadFile(path, b); !input.IsMistake(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestUnpacked_StopsAtTheLimit(t *testing.T) {
	_, err := io.ReadAll(&unpacked{source: strings.NewReader("12"), size: maxFileBytes - 1})
	if err == nil || !strings.Contains(err.Error(), "limit of 1024 MiB") {
		t.Errorf("got %v", err)
	}
}

// The file is not JSON, so it must have been measured before it was parsed.
func TestLoad_RefusesLargeFileAtOnce(t *testing.T) {
	member := gzipped(strings.Repeat("x", 1<<20))
	_, err := Load(write(t, t.TempDir(), "big.json.gz", strings.Repeat(member, 1025)))
	if !input.IsMistake(err) || !strings.Contains(err.Error(), "limit of 1024 MiB") {
		t.Errorf("got %v", err)
	}
}

func liveBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// The limit on memory is only as good as the budget's estimate, which must also leave out the text.
func TestLoad_KeepsNoMoreThanItsBudget(t *testing.T) {
	padding := strings.Repeat("1,", 2000)
	for name, result := range map[string]func(i int) string{
		"tiny": func(int) string { return `{"configuration": {"x": 1}}` },
		"wide": func(i int) string {
			var fields []string
			for param := range 64 {
				fields = append(fields, fmt.Sprintf(`"p%d": %d`, param, 1000+i))
			}
			return `{"configuration": {` + strings.Join(fields, ",") + `}}`
		},
		"padded": func(i int) string {
			const layout = `{"configuration": {"x": "v%d"}, "invalidity": "compile", "detail": "d%[1]d", "other": [%s1]}`
			return fmt.Sprintf(layout, i, padding)
		},
	} {
		var results []string
		for i := range 4000 {
			results = append(results, result(i))
		}
		path := write(t, t.TempDir(), "r.json", resultsOf(results...))
		spent := &budget{}
		before := liveBytes()
		r, err := loadFile(path, spent)
		if err != nil {
			t.Fatal(err)
		}
		if kept := liveBytes() - before; kept > spent.memory || spent.memory > 32<<20 {
			t.Errorf("%s: %d results keep %d bytes, and were counted as %d", name, len(r.rows), kept, spent.memory)
		}
	}
}

func TestLoad_PassesOverLargeFields(t *testing.T) {
	list := "[" + strings.Repeat(`"abcdefgh",`, maxResultBytes/5) + "1]"
	text := `{"other": ` + list + `,` + strings.Repeat(" ", 2*maxResultBytes) + `"results": [` + oneResult + `]}`
	if got := play(t, load(t, write(t, t.TempDir(), "r.json", text))[0]); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestLenient(t *testing.T) {
	for text, want := range map[string]string{
		`[NaN,  -Infinity,Infinity, -1]`: `[null, null,null, -1]`,
		`["a: NaN  \", NaN", "\\", NaN]`: `["a: NaN  \", NaN", "\\", null]`,
		"[1,\n\n\t 2\x00\x00":            "[1,\n\n\t2",
		"[1\x002":                        "[1\x00",
		"[Nope, Infin":                   "[Nope, null",
	} {
		got, err := io.ReadAll(transform.NewReader(iotest.OneByteReader(strings.NewReader(text)), &lenient{}))
		if diff := cmp.Diff(want, string(got)); diff != "" || err != nil {
			t.Errorf("%q: %v %s", text, err, diff)
		}
	}
}
