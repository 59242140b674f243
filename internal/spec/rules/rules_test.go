package rules

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
)

func TestValuesSurviveTextAndJSON(t *testing.T) {
	want := Values{
		"big": int64(math.MaxInt64), "negative": int64(-3), "float": 1e-7, "flag": true, "word": "q4_0",
		"list":   []any{int64(1), -0.5},
		"spaced": "unsigned int", "numeral": "16", "truthy": "True", "odd": `a"=,b`, "empty": "", "script": "層",
	}
	got, err := ParseValues(want.String())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("through %s: %v %s", want, err, diff)
	}
	data, _ := json.Marshal(want)
	got = nil
	if err := json.Unmarshal(data, &got); err != nil || !cmp.Equal(want, got) {
		t.Errorf("through %s: %v %v", data, err, got)
	}
	for _, text := range []string{"a", "=1", "a=", `a="b`, "a=[1", "a b=1"} {
		if values, err := ParseValues(text); err == nil {
			t.Errorf("%s gave %v", text, values)
		}
	}
}

// example is read from JSON, as it is from a param map.
func example(t *testing.T) (r Rules) {
	t.Helper()
	err := json.Unmarshal([]byte(`{
		"dimensions": [{"name": "m", "max": 99, "multiple_of": 1}, {"name": "k", "max": 999, "multiple_of": 32, "default": 64}],
		"attributes": [{"name": "format", "values": ["a", "b"], "shown": true}, {"name": "zeros", "values": [false, true]},
			{"name": "group", "values": [0, 32], "normalize": "0 if format == 'b' else group"}],
		"parameters": [{"name": "tile", "values": [8, 16], "default": "16 if wide else 8"}, {"name": "depth", "values": [1, 2], "default": "2", "when": "tile > 8"}],
		"let": {"wide": "m > 8"},
		"requires": [{"name": "a new card", "test": "arch >= 80"}, {"name": "zeros are for a", "test": "not zeros or format == 'a'"}],
		"constraints": [{"name": "fits", "test": "tile <= sms"}]}`), &r)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestProblemsHaveOneForm(t *testing.T) {
	r := example(t)
	for text, want := range map[string]string{
		"m=1": "format=a k=64 m=1", "m=1.0 format=A zeros=off group=0": "format=a k=64 m=1",
		"m=1 format=b group=32":    "format=b k=64 m=1",
		"m=1 zeros=YES group=32.0": "format=a group=32 k=64 m=1 zeros=true", "k=32": "the dimension m is missing",
		"m=100":                "m is 100, above the limit of 99",
		"m=1 format=b zeros=1": "zeros are for a", "m=1 zero=1": `unknown key "zero"; did you mean "zeros"?`,
	} {
		given, _ := ParseValues(text)
		problem, err := r.Problem(given)
		got := problem.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestConfigs(t *testing.T) {
	r, problem, gpu := example(t), Values{"m": int64(9), "k": int64(64)}, gpus.Spec{Arch: 75, SMs: 8}
	for partial, want := range map[string]string{"": "depth=2 tile=16", "tile=8.0 depth=2 other=1": "depth=1 tile=8"} {
		given, _ := ParseValues(partial)
		config, err := r.Complete(problem, gpu, given)
		if err != nil || config.String() != want || (r.Check(problem, gpu, config) == nil) != (config["tile"] == int64(8)) {
			t.Errorf("%q became %s (%v), want %s; its check: %v", partial, config, err, want, r.Check(problem, gpu, config))
		}
	}
	if r.Supports(problem, nil) != nil || r.Supports(problem, &gpu) == nil {
		t.Error("a requirement of the card must count only once there is a card")
	}
	if batch, shape := r.Distance(problem, Values{"m": int64(18), "k": int64(16)}); batch != math.Log(2) || shape != math.Log(4) {
		t.Errorf("the distance is %v, %v", batch, shape)
	}
}
