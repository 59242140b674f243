package export

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// quiz is questions for testdata/ask.c, with Go's answers.
type quiz struct {
	m                  *parammap.Map
	questions, answers []string
}

func (q *quiz) ask(gpu gpus.Spec, like *parammap.Entry, sizes ...int64) {
	r := rulesOf(q.m, like)
	attributes := r.Attributed(like.Problem)
	problem := maps.Clone(attributes)
	for i, d := range r.Dimensions {
		problem[d.Name] = sizes[i]
	}
	q.questions = append(q.questions, fmt.Sprintf("%s|%d %d %d|%s| %s|%s", gpu.Name, gpu.Arch, gpu.SMs, gpu.MaxShared, like.Kernel, attributes, strings.Trim(fmt.Sprint(sizes), "[]")))
	result, err := q.m.Find(gpu, like.Kernel, problem)
	if err != nil {
		q.answers = append(q.answers, "none")
		return
	}
	answer := string(result.Match)
	if e := result.Entry; e != nil {
		answer += fmt.Sprintf(" (%s, %s, %d)", e.GPU, e.Problem, map[bool]int{true: 1}[result.OtherGPU])
	}
	for _, name := range r.ParameterNames() {
		v := result.Config[name]
		if number, ok := expr.Float(v); ok {
			v = rules.Spell(number)
		}
		answer += fmt.Sprintf(" %s=%v", name, v)
	}
	q.answers = append(q.answers, answer)
}

// check compiles the header as C and as C++, and compares its names and answers with Go's.
func (q *quiz) check(t *testing.T) {
	folder := t.TempDir()
	must(t, ToFile(filepath.Join(folder, "param_map.h"), func(w io.Writer) error { return Header(w, q.m) }))
	for compiler, flags := range map[string]string{"cc": "-std=c99", "c++": "-std=c++11 -x c++"} {
		t.Run(compiler, func(t *testing.T) {
			if _, err := exec.LookPath(compiler); err != nil {
				t.Skip(err)
			}
			program := filepath.Join(folder, "ask")
			args := append(strings.Fields(flags+" -Wall -Wextra -pedantic -Werror testdata/ask.c"), "-I", folder, "-o", program)
			if log, err := exec.Command(compiler, args...).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%.3000s", err, log)
			}
			cmd := exec.Command(program)
			cmd.Stdin = strings.NewReader(strings.Join(q.questions, "\n"))
			names := strings.Split(string(ok(cmd.Output())), "\x00")
			for _, e := range q.m.Entries {
				if !slices.Contains(names, e.Name) {
					t.Errorf("the name %q is not in the table", e.Name)
				}
			}
			answers := strings.Split(names[len(names)-1], "\n")
			for i, want := range q.answers {
				if answers[i] != want {
					t.Fatalf("%s\n C: %s\nGo: %s", q.questions[i], answers[i], want)
				}
			}
		})
	}
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func TestHeaderLooksUpAsGoDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	ampere := gpus.Spec{Name: "Test Ampere", Arch: 86, SMs: 84, MaxShared: 101376}
	sibling := gpus.Spec{Name: "Test Sibling", Arch: 90, SMs: 114, MaxShared: 232448}
	var updates []paramstore.Update
	for _, family := range [][2]string{{"gemm", "format=fp4"}, {"gemm", "format=int4 group=128 act=bf16"}, {"moe", "experts=8 top_k=2"}, {"mlp", "pass=backward_weight"}} {
		k := ok(kernels.Load(family[0]))
		for i := range 10 {
			sizes := fmt.Sprintf(" m=%d n=%d k=%d", pick(rng, 1, 4, 16, 64, 2048), pick(rng, 2048, 8192), pick(rng, 2048, 8192))
			u := won(k, pick(rng, hopper, hopper, sibling, ampere), family[1]+sizes, rng)
			u.Problem.Name, u.Problem.Key.Replayed = hostile[i%len(hostile)], i > 7
			updates = append(updates, u)
		}
	}
	q := quiz{m: exported(t, updates)}
	cards := []gpus.Spec{hopper, sibling, ampere, {Name: "Test Small", Arch: 90, SMs: 16, MaxShared: 49152}, {Name: "Test Volta", Arch: 70, SMs: 80, MaxShared: 98304}}
	for i := range q.m.Entries {
		e := &q.m.Entries[i]
		q.ask(e.Card(), e, e.Problem["m"].(int64), e.Problem["n"].(int64), e.Problem["k"].(int64), 8, 2)
		for range 25 {
			q.ask(pick(rng, cards...), e, pick[int64](rng, 0, 1, 2, 3, 8, 24, 32, 100, 700, 65536, 1<<21), pick[int64](rng, 64, 2048, 4096, 8192, 50257, 1<<18),
				pick[int64](rng, 100, 2048, 4096, 8192, 28672), pick[int64](rng, 1, 8, 128), 2)
		}
	}
	for _, kind := range []string{"none", "exact", "nearest", "default"} {
		if !slices.ContainsFunc(q.answers, func(answer string) bool { return strings.HasPrefix(answer, kind) }) {
			t.Errorf("no answer is %s", kind)
		}
	}
	q.check(t)
}

// withDefault adds a kernel whose only parameter has this default.
func withDefault(m *parammap.Map, text string) {
	r, e := *m.Kernels["toy"].Rules, m.Entries[0]
	r.Constraints, r.Parameters = nil, []rules.Parameter{{Name: "v", Values: rules.List{int64(-99)}, Default: ok(expr.Parse(text))}}
	e.Kernel, e.Config = fmt.Sprint("kernel", len(m.Entries)), rules.Values{}
	m.Kernels[e.Kernel], m.Entries = parammap.Kernel{Rules: &r}, append(m.Entries, e)
}

func TestHeaderComputesAsGoDoes(t *testing.T) {
	q := quiz{m: fixture()}
	for _, text := range []string{
		"(m - 5) // 2 + (m - 5) % 3 * 100 + m % -4 * 1000", "n // (m - 3)", "m == 3 or n // (m - 3)", "m > 2 and n", "-m / 4", "not m - 2",
		"abs(m - 4) + int((m - 5) / 2) * 10 + ceil((m - 5) / 2) * 100 + floor(m / 2) * 1000", "ceil_div(m - 5, 2)", "2 <= m < 5 != n",
		"(m << 3 | 5) ^ (n >> m & 6)", "min(m, 4, n) + max([m, 3]) + sum([m, n, 1]) + len([m, n])", "any([m > 6, m < 2]) + 2 * all([m, m - 2])",
		"[10, 20, n][m - 4]", "m not in [2, 3, 5]", `"a\"*/b" if m >= 4 else ""`, `("x" if m > 3 else "") or 7`, `("x" if m > 3 else 0) == "x"`,
		"m * sum([2**i for i in range(4)]) + sms + arch + max_shared",
	} {
		withDefault(q.m, text)
	}
	unruled := q.m.Entries[0]
	unruled.Kernel, unruled.Problem = "recorded", rules.Values{}
	q.m.Entries = append(q.m.Entries, unruled)
	for i := range q.m.Entries {
		for m := range int64(8) {
			q.ask(unruled.Card(), &q.m.Entries[i], m+1, 64+8*m, 128)
		}
		q.ask(gpus.Spec{Name: "Test Ampere", Arch: 86, SMs: 2, MaxShared: 999}, &q.m.Entries[i], 1, 64, 32)
	}
	q.check(t)
}

func TestHeaderRefusesWhatItCannotCompute(t *testing.T) {
	for _, text := range []string{"2**m", "sum(range(m))", `("a" if m > 1 else "b") + "c"`, "len([1] if m > 1 else [])", "[m] == [1]"} {
		m := fixture()
		withDefault(m, text)
		if err := Header(io.Discard, m); err == nil || !strings.Contains(err.Error(), "cannot go into a header") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
