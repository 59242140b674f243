package cheader

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/lookuptest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

var (
	hopper      = gpus.Spec{Name: "Test Hopper", Arch: 90, SMs: 132, MaxShared: 232448}
	otherHopper = gpus.Spec{Name: "Test Sibling", Arch: 90, SMs: 114, MaxShared: 232448}
	smallHopper = gpus.Spec{Name: "Test Small", Arch: 90, SMs: 16, MaxShared: 49152}
	ampere      = gpus.Spec{Name: "Test Ampere", Arch: 86, SMs: 84, MaxShared: 101376}
	volta       = gpus.Spec{Name: "Test Volta", Arch: 70, SMs: 80, MaxShared: 98304}

	awkwardNames = []string{`<b>x</b>`, `=1+1`, `a"*/b`, "two\nlines\\", "??/", "模型, é7", "%s"}
)

func ok[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func toyMap() *parammap.Map { return ok(parammap.Read(lookuptest.Path("param_map.json"))) }

// question is a line for testdata/ask.c, and how its answer must begin.
type question struct{ line, want string }

func questionLine(r *rules.Rules, gpu gpus.Spec, kernel string, problem rules.Values) string {
	sizes := "0" // for a kernel with no dimensions; any others come before it
	for _, d := range slices.Backward(r.Dimensions) {
		size, _ := expr.Whole(problem[d.Name])
		sizes = fmt.Sprint(size, " ", sizes)
	}
	return fmt.Sprintf("%s|%d %d %d|%s| %s|%s", gpu.Name, gpu.Arch, gpu.SMs, gpu.MaxShared, kernel, r.Attributed(problem), sizes)
}

// answerLine spells a result as testdata/ask.c does.
func answerLine(r *rules.Rules, result *parammap.Result) string {
	line := string(result.Match)
	if result.OtherGPU {
		line += " other_gpu"
	}
	if result.Stale {
		line += " stale"
	}
	if result.Replayed {
		line += " replayed"
	}
	for _, name := range r.ParameterNames() {
		v := result.Config[name]
		if number, isNumber := expr.Float(v); isNumber {
			v = rules.Spell(number)
		}
		line += fmt.Sprintf(" %s=%v", name, v)
	}
	if e := result.Entry; e != nil {
		line += fmt.Sprintf(" from %s, %s", e.GPU, e.Problem)
	}
	return line + "\n"
}

// askGo returns a question about an entry's kernel and attributes, with Go's answer.
func askGo(m *parammap.Map, gpu gpus.Spec, like *parammap.Entry, sizes ...int64) question {
	r := rulesOf(m, like)
	problem := maps.Clone(like.Problem)
	for i, d := range r.Dimensions {
		problem[d.Name] = sizes[i]
	}
	q := question{line: questionLine(r, gpu, like.Kernel, problem), want: "none\n"}
	if result, err := m.Find(gpu, like.Kernel, problem); err == nil {
		q.want = answerLine(r, result)
	}
	return q
}

// checkHeader compiles the map's header as C and as C++, and checks its names and answers.
func checkHeader(t *testing.T, m *parammap.Map, questions []question) {
	folder := t.TempDir()
	var header bytes.Buffer
	ok(0, Write(&header, m))
	ok(0, os.WriteFile(filepath.Join(folder, "param_map.h"), header.Bytes(), 0o644))
	for compiler, flags := range map[string]string{"cc": "-std=c99", "c++": "-std=c++11 -x c++"} {
		t.Run(compiler, func(t *testing.T) {
			names, answers := runAsk(t, compileAsk(t, compiler, flags, folder), questions)
			for _, e := range m.Entries {
				if !slices.Contains(names, e.Name) {
					t.Errorf("the name %q is not in the table", e.Name)
				}
			}
			for i, q := range questions {
				if !strings.HasPrefix(answers[i], q.want) {
					t.Fatalf("%s\n got %q\nwant %q", q.line, answers[i], q.want)
				}
			}
		})
	}
}

func compileAsk(t *testing.T, compiler, flags, folder string) (program string) {
	if _, err := exec.LookPath(compiler); err != nil {
		t.Skip(err)
	}
	program = filepath.Join(folder, "ask")
	args := append(strings.Fields(flags+" -Wall -Wextra -pedantic -Werror testdata/ask.c"), "-I", folder, "-o", program)
	if log, err := exec.Command(compiler, args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%.3000s", err, log)
	}
	return program
}

func runAsk(t *testing.T, program string, questions []question) (names, answers []string) {
	var lines strings.Builder
	for _, q := range questions {
		fmt.Fprintln(&lines, q.line)
	}
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Stdin = strings.NewReader(lines.String())
	names = strings.Split(string(ok(cmd.Output())), "\x00")
	return names, strings.SplitAfter(names[len(names)-1], "\n")
}

func TestSharedLookupCases(t *testing.T) {
	m := toyMap()
	r := m.Kernels[lookuptest.Kernel].Rules
	var questions []question
	for _, c := range lookuptest.Cases(t, "header") {
		problem := rules.Values{"format": "fp4"} // a header wants the attributes that a key shows
		maps.Copy(problem, c.Problem)
		q := question{line: questionLine(r, c.GPU, lookuptest.Kernel, problem), want: "none\n"}
		if c.Error == "" {
			result := &parammap.Result{
				Match: parammap.Match(c.Match), Config: c.Config, OtherGPU: c.OtherGPU, Stale: c.Stale, Replayed: c.Replayed,
			}
			q.want = strings.TrimSpace(answerLine(r, result))
		}
		questions = append(questions, q)
	}
	checkHeader(t, m, questions)
}

func TestDecodeWinnersDoNotServePrefill(t *testing.T) {
	m := ok(parammap.Read("../../../../param_map.json"))
	m.Entries = slices.DeleteFunc(m.Entries, func(e parammap.Entry) bool {
		return e.Kernel != "gemm" || e.Problem["format"] != "fp4" || e.Problem["m"].(int64) > 16
	})
	line := questionLine(m.Kernels["gemm"].Rules, ok(m.GPU("h100")), "gemm", ok(rules.ParseValues("format=fp4 m=2048 n=8192 k=8192")))
	checkHeader(t, m, []question{{line: line, want: "default variant=wgmma tile_m=128 "}})
}

// addRandomWinners adds entries of a built-in kernel, each with a random legal config.
func addRandomWinners(m *parammap.Map, rng *rand.Rand, kernel, attributes string) {
	k := ok(kernels.Load(kernel))
	m.Kernels[kernel] = parammap.Kernel{Rules: k.Rules}
	for i := range 10 {
		sizes := fmt.Sprintf(" m=%d n=%d k=%d", pick(rng, 1, 4, 16, 64, 2048), pick(rng, 2048, 8192), pick(rng, 2048, 8192))
		problem := ok(k.Rules.Problem(ok(rules.ParseValues(attributes + sizes))))
		gpu := pick(rng, hopper, hopper, otherHopper, ampere)
		space := ok(ok(k.Bind(problem, gpu)).LegalSpace(nil))
		m.Entries = append(m.Entries, parammap.Entry{
			GPU: gpu.Name, Capability: gpu.Capability(), SMs: gpu.SMs, MaxShared: gpu.MaxShared,
			Kernel: kernel, Problem: problem, Config: space.Config(space.Sample(rng)),
			Name: awkwardNames[i%len(awkwardNames)], Replayed: i > 7,
		})
	}
}

func TestBuiltinKernelsAreLookedUpAsInGo(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	m := &parammap.Map{Kernels: map[string]parammap.Kernel{}}
	addRandomWinners(m, rng, "gemm", "format=fp4")
	addRandomWinners(m, rng, "gemm", "format=int4 group=128 act=bf16")
	addRandomWinners(m, rng, "moe", "experts=8 top_k=2")
	addRandomWinners(m, rng, "mlp", "pass=backward_weight")

	var questions []question
	for i := range m.Entries {
		e := &m.Entries[i]
		questions = append(questions, askGo(m, e.Card(), e, e.Problem["m"].(int64), e.Problem["n"].(int64), e.Problem["k"].(int64), 8, 2))
		for range 25 {
			gpu := pick(rng, hopper, otherHopper, ampere, smallHopper, volta)
			batch := pick[int64](rng, 0, 1, 2, 3, 8, 24, 32, 100, 700, 65536, 1<<21)
			n := pick[int64](rng, 64, 2048, 4096, 8192, 50257, 1<<18)
			k := pick[int64](rng, 100, 2048, 4096, 8192, 28672)
			experts := pick[int64](rng, 1, 8, 128)
			questions = append(questions, askGo(m, gpu, e, batch, n, k, experts, 2))
		}
	}
	for _, kind := range []string{"none", "exact", "nearest", "default"} {
		if !slices.ContainsFunc(questions, func(q question) bool { return strings.HasPrefix(q.want, kind) }) {
			t.Errorf("no answer is %s", kind)
		}
	}
	checkHeader(t, m, questions)
}

// addKernelWithDefault adds a kernel whose only parameter has this default.
func addKernelWithDefault(m *parammap.Map, text string) {
	r := *m.Kernels["toy"].Rules
	r.Constraints = nil
	r.Parameters = []rules.Parameter{{Name: "v", Values: rules.List{int64(-99)}, Default: ok(expr.Parse(text))}}
	e := m.Entries[0]
	e.Kernel = fmt.Sprint("kernel", len(m.Entries))
	e.Config = rules.Values{}
	m.Kernels[e.Kernel] = parammap.Kernel{Rules: &r}
	m.Entries = append(m.Entries, e)
}

func TestExpressionsAreComputedAsInGo(t *testing.T) {
	m := toyMap()
	for _, text := range []string{
		"(m - 5) // 2 + (m - 5) % 3 * 100 + m % -4 * 1000",
		"n // (m - 3)", "m == 3 or n // (m - 3)", "m > 2 and n", "-m / 4", "not m - 2",
		"abs(m - 4) + int((m - 5) / 2) * 10 + ceil((m - 5) / 2) * 100 + floor(m / 2) * 1000",
		"ceil_div(m - 5, 2)", "2 <= m < 5 != n", "(m << 3 | 5) ^ (n >> m & 6)",
		"min(m, 4, n) + max([m, 3]) + sum([m, n, 1]) + len([m, n])",
		"any([m > 6, m < 2]) + 2 * all([m, m - 2])", "[10, 20, n][m - 4]", "m not in [2, 3, 5]",
		`"a\"*/b" if m >= 4 else ""`, `("x" if m > 3 else "") or 7`, `("x" if m > 3 else 0) == "x"`,
		"m * sum([2**i for i in range(4)]) + sms + arch + max_shared",
	} {
		addKernelWithDefault(m, text)
	}
	withoutRules := m.Entries[0]
	withoutRules.Kernel = "recorded"
	withoutRules.Problem = rules.Values{}
	m.Entries = append(m.Entries, withoutRules)

	var questions []question
	for i := range m.Entries {
		e := &m.Entries[i]
		for step := range int64(8) {
			questions = append(questions, askGo(m, withoutRules.Card(), e, step+1, 64+8*step, 128))
		}
		questions = append(questions, askGo(m, gpus.Spec{Name: "Test Ampere", Arch: 86, SMs: 2, MaxShared: 999}, e, 1, 64, 32))
	}
	checkHeader(t, m, questions)
}

func TestRefusesWhatItCannotCompute(t *testing.T) {
	for _, text := range []string{
		"2**m", "sum(range(m))", `("a" if m > 1 else "b") + "c"`, "len([1] if m > 1 else [])", "[m] == [1]",
	} {
		m := toyMap()
		addKernelWithDefault(m, text)
		if err := Write(io.Discard, m); err == nil || !strings.Contains(err.Error(), "cannot go into a header") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
