package manifest

import (
	"slices"

	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/search"
)

// maxCombinations is the most combinations of its parameters for which a rule is tested one by one,
// with the answers remembered. Past it, the rule is judged on whole ranges of values.
const maxCombinations = 1 << 20

// maxCachedAnswers bounds the memory that one rule takes.
const maxCachedAnswers = 1 << 16

// ruleTest answers a search's questions about one rule. It has either answers or a judge.
type ruleTest struct {
	name   string
	test   *expr.Expr
	params []search.Param
	reads  []int // indexes into params
	scope  *expr.Scope

	answers map[int]bool // by the values read: a search asks the same question thousands of times
	judge   func(low, high []int) expr.Verdict
}

func newRuleTest(name string, test *expr.Expr, params []search.Param) *ruleTest {
	r := &ruleTest{name: name, test: test, params: params, scope: &expr.Scope{Values: map[string]any{}}}
	names := test.Names()
	combinations := 1.0
	var variables []expr.Variable
	for i, p := range params {
		variables = append(variables, expr.Variable(p))
		if slices.Contains(names, p.Name) {
			r.reads = append(r.reads, i)
			combinations *= float64(len(p.Values))
		}
	}
	if combinations <= maxCombinations {
		r.answers = map[int]bool{}
	} else {
		r.judge = expr.Judge(test, variables)
	}
	return r
}

func newSpace(params []search.Param, tests []*ruleTest) *search.Space {
	var list []search.Rule
	for _, r := range tests {
		list = append(list, search.Rule{Name: r.name, Params: r.reads, Allows: r.allows})
	}
	space := search.NewSpace(params, list)
	for i, r := range tests {
		if r.judge != nil {
			space.Bound(i, func(low, high search.Point) bool { return r.judge(low, high) == expr.NeverHolds })
		}
	}
	return space
}

func (r *ruleTest) allows(point search.Point) bool {
	if r.judge == nil {
		return r.recall(point)
	}
	if verdict := r.judge(point, point); verdict != expr.Undecided {
		return verdict == expr.AlwaysHolds
	}
	return r.evaluate(point)
}

func (r *ruleTest) recall(point search.Point) bool {
	key := 0
	for _, i := range r.reads {
		key = key*len(r.params[i].Values) + point[i]
	}
	answer, known := r.answers[key]
	if known {
		return answer
	}
	answer = r.evaluate(point)
	if len(r.answers) < maxCachedAnswers {
		r.answers[key] = answer
	}
	return answer
}

func (r *ruleTest) evaluate(point search.Point) bool {
	for _, i := range r.reads {
		r.scope.Values[r.params[i].Name] = r.params[i].Values[point[i]]
	}
	answer, _ := r.scope.Holds(r.test)
	return answer
}
