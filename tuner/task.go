package tuner

import (
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
	"github.com/tuna-autotuner/tuna/search"
)

// Task is one problem on one kind of card.
type Task struct {
	About      paramstore.Problem // the descriptive fields, and the Build to tune
	Instance   *manifest.Instance // for the evaluator; a replay has none
	Default    Values             // nil if there is none
	Space      func() (*search.Space, error)
	Family     string                       // the same for tasks that can share their right answers, or empty
	Restricted bool                         // Space leaves out configs at the user's wish
	Legal      func(Values) bool            // whether a config can run, restricted or not
	Batch      int                          // configs that an adaptive search tries at once, if more than its usual few
	Predict    func(*search.Space) []Values // if set, it gives configs to try before the default, the likeliest first
	Strategy   string                       // if set, it takes the place of the run's
	// Untuned, if set, is given the trials at the finals. It takes the place of the evaluator's, as a Comparer.
	Untuned  func([]paramstore.Trial) []Values
	Compiler Compiler // if set, spare cores compile ahead
}

// Recorded returns nil for a task that is not from a capture.
func (t *Task) Recorded() *manifest.Recorded {
	if t.Instance == nil {
		return nil
	}
	return t.Instance.Kernel.Recorded()
}

// NewTask returns the task of tuning a kernel's problem for a kind of card, with the parameters in
// `only` restricted to those values. nvrtc names the compiler's version. If the card cannot run the
// problem, the task fails with the reason and leaves the others to go on.
func NewTask(k *manifest.Kernel, problem Values, only map[string][]any, gpu GPU, nvrtc string) *Task {
	t := &Task{
		Restricted: len(only) > 0,
		About: paramstore.Problem{
			Key:         parammap.NewKey(gpu, k.Name, problem, false),
			GPU:         gpu,
			Values:      problem,
			Count:       1,
			Origin:      k.Origin,
			Rules:       k.Rules,
			Layout:      k.Layout,
			Restriction: DescribeRestriction(only),
			Build:       paramstore.Build{Source: k.Hash, NVRTC: nvrtc},
		},
	}
	in, err := k.Bind(problem, gpu)
	if err != nil {
		t.Space = func() (*search.Space, error) { return nil, err }
		t.Legal = func(Values) bool { return false }
		return t
	}
	t.Instance = in
	t.Family = in.Family()
	t.Default = in.Default
	t.Space = func() (*search.Space, error) { return in.Space(only) }
	t.Legal = func(config Values) bool { return in.Check(config) == nil }
	return t
}

// DescribeRestriction writes the values to which parameters are restricted as "stages=2,3 tile=64".
func DescribeRestriction(only map[string][]any) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(only)) {
		words = append(words, name+"="+strings.Join(rules.Spellings(only[name]), ","))
	}
	return strings.Join(words, " ")
}
