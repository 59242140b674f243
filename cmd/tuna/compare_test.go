package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
)

func newComparingMachine(t *testing.T, cards ...fakedriver.Card) *fakeMachine {
	t.Helper()
	m := newFakeMachine(t, cards...)
	standIn, err := filepath.Abs("testdata/compare/python")
	if err != nil {
		t.Fatal(err)
	}
	m.env = append(m.env, "TUNA_PYTHON="+standIn)
	return m
}

// wantTurns takes an e for each request to the engine alone, and a t for each to the engine with tuna.
func (m *fakeMachine) wantTurns(want string) {
	m.t.Helper()
	if got, _ := os.ReadFile(filepath.Join(m.folder, "turns")); string(got) != strings.ReplaceAll(want, " ", "") {
		m.t.Errorf("the turns were %s", got)
	}
}

func TestCompare_TakesTurns(t *testing.T) {
	m := newComparingMachine(t, fakedriver.H100)
	args := strings.Fields("compare model --batch 1,16 --rounds 1 --option a=2 --option --b-c=True --option d=text")
	const want = `model in vllm 1.0, on the NVIDIA H100 80GB HBM3

                         vllm      with tuna  gain
start-up                 40.0 s    50.0 s     0.80x
decoding step, batch 1   4.00 ms   2.00 ms    2.00x
decoding step, batch 16  19.00 ms  9.50 ms    2.00x
prefill of 2048 tokens   20.5 ms   10.2 ms    2.00x
weights on the card      4.00 GiB  1.00 GiB   4.00x
perplexity               2.72      4.48       0.61x

Over 4 tokens, the logits differ by 0.707 (root mean square), and the likeliest token is the same for 50.0%.
`
	if got := m.want(0, args, `{"a": 2, "b_c": true, "d": "text"}`); got != want {
		t.Error(got)
	}
	m.wantTurns("te  eett eett et  eett eett et  eett")
}

func TestCompare_OnACardThatHoldsOneSide(t *testing.T) {
	m := newComparingMachine(t, fakedriver.H100)
	m.want(0, strings.Fields("compare model --batch 1 --rounds 1 --option free=5e9 --json"), "one after the other", `"in_turns": false`)
	m.wantTurns("t ttt ttt tt  e eee eee ee")
}

func TestCompare_NeitherSideCompilesForTheOther(t *testing.T) {
	m := newComparingMachine(t, fakedriver.H100)
	m.env = append(m.env, "TRITON_CACHE_DIR=shared")
	m.want(0, strings.Fields("compare model --rounds 1"), "/compare/vllm-with-tuna\n", "/compare/vllm-without-tuna\n")
}

func TestCompare_Refusals(t *testing.T) {
	m := newComparingMachine(t, fakedriver.H100)
	for args, cause := range map[string]string{
		"model --engine vlm":     "vllm",
		"model --option a":       "must be NAME=VALUE",
		"model --rounds 0":       "at least 1",
		"model --batch 0":        "--batch",
		"model --text nothing":   "nothing",
		"model --text /dev/null": "is empty",
		"refused":                "vllm with tuna: it is rotated",
	} {
		m.want(2, append([]string{"compare"}, strings.Fields(args)...), cause)
	}
	m.wantTurns("t")
	m.env = append(m.env, m.driver.Env()...)
	m.want(1, []string{"compare", "model"}, "no GPU is present")
}
