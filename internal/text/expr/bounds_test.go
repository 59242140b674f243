package expr

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var boundsVariables = []Variable{
	{Name: "a", Values: []any{int64(1), int64(2), int64(3), int64(8)}},
	{Name: "b", Values: []any{int64(5), int64(0), int64(-3), int64(1) << 40}},
	{Name: "c", Values: []any{0.1, int64(1), true, 2.5}},
	{Name: "d", Values: []any{"x", "", int64(2), []any{}}},
}

func randomText(rng *rand.Rand, depth int) string {
	pick := func(words string) string {
		list := strings.Split(words, "|")
		return list[rng.IntN(len(list))]
	}
	if depth == 0 || rng.IntN(6) == 0 {
		return pick(`a|a|a|b|b|c|d|0|1|2|7|0.5|"x"|9007199254740993`)
	}
	x, y, z := randomText(rng, depth-1), randomText(rng, depth-1), randomText(rng, depth-1)
	switch rng.IntN(8) {
	case 0:
		return fmt.Sprintf("(%s %s)", pick("not|-"), x)
	case 1:
		return fmt.Sprintf("(%s if %s else %s)", x, y, z)
	case 2:
		return fmt.Sprintf(pick("min(%s, %s)|max([%s, %s])|sum([%s, %s])|ceil_div(%s, %s)|(%s in [1, %s])"), x, y)
	}
	return fmt.Sprintf("(%s %s %s)", x, pick("+|-|*|*|/|//|%|**|<|<=|>|>=|==|!=|and|and|or|or|&"), y)
}

// eachChoice calls visit with a scope for each choice from low to high.
func eachChoice(low, high []int, values map[string]any, visit func(*Scope)) {
	i := len(boundsVariables) - len(low)
	if len(low) == 0 {
		visit(&Scope{Values: values})
		return
	}
	for _, v := range boundsVariables[i].Values[low[0] : high[0]+1] {
		values[boundsVariables[i].Name] = v
		eachChoice(low[1:], high[1:], values, visit)
	}
}

func TestJudge_AgreesWithEvaluation(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	verdicts := map[Verdict]int{}
	for range 5000 {
		e, err := Parse(randomText(rng, 3))
		if err != nil {
			t.Fatal(err)
		}
		judge := Judge(e, boundsVariables)
		for range 6 {
			low, high := make([]int, 4), make([]int, 4)
			for i := range low {
				low[i] = rng.IntN(4)
				high[i] = low[i] + rng.IntN(4-low[i])
			}
			verdict := judge(low, high)
			verdicts[verdict]++
			if verdict == Undecided {
				continue
			}
			eachChoice(low, high, map[string]any{}, func(s *Scope) {
				if holds, _ := s.Holds(e); holds != (verdict == AlwaysHolds) {
					t.Fatalf("%s is %v at %v, against the verdict on %v to %v", e, holds, s.Values, low, high)
				}
			})
		}
	}
	if verdicts[NeverHolds] < 3000 || verdicts[AlwaysHolds] < 3000 {
		t.Errorf("too few were decided: %v", verdicts)
	}
}

func TestJudge_DecidesBeforeAllAreFixed(t *testing.T) {
	low, high := []int{3, 0, 0, 0}, []int{3, 1, 3, 0} // a is 8, b is 5 or 0, c is 0.1 to 2.5, and d is "x"
	for text, want := range map[string]Verdict{
		"a * (b + 1) <= 7":           NeverHolds,
		"4 % (a + b) == 0":           NeverHolds,
		"sum([a, b, c]) < 16":        AlwaysHolds,
		`d == "y" or a ** 2 + b < 9`: NeverHolds,
		"c < 1 and a + b < 8":        NeverHolds,
		"a + b < 10":                 Undecided,
		"a // b >= 0":                Undecided,
	} {
		e, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := Judge(e, boundsVariables)(low, high); got != want {
			t.Errorf("%s: got verdict %d, want %d", text, got, want)
		}
	}
}
