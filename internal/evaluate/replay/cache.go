package replay

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// cacheReader reads a cache file of Kernel Tuner.
type cacheReader struct {
	names   []string // of the parameters, in the order of an entry's key
	results *table
}

func newCacheReader(header map[string]gjson.Result, b *budget) (*cacheReader, error) {
	var names []string
	for _, name := range header["tune_params_keys"].ForEach {
		names = append(names, name.String())
	}
	results, err := newTable(names, b)
	if err != nil {
		return nil, fmt.Errorf("tune_params_keys: %w", err)
	}
	return &cacheReader{names: names, results: results}, nil
}

func (c *cacheReader) add(key string, entry gjson.Result) error {
	config := c.results.newConfig()
	var time, failure gjson.Result
	for name, field := range entry.ForEach {
		switch {
		case config.has(name.Str):
			config.set(name.Str, valueOf(field))
		case name.Str == "time":
			time = field
		case name.Str == "__error__":
			failure = field
		}
	}
	fillFromKey(config, c.names, key)
	recorded, err := cacheOutcome(time, failure)
	if err != nil {
		return err
	}
	return c.results.add(config, recorded)
}

func (c *cacheReader) finish(r *Recording, header map[string]gjson.Result) (*table, error) {
	r.GPU.Name = header["device_name"].String()
	r.Kernel = header["kernel_name"].String()
	r.Problem = cacheProblem(header["problem_size"])
	return c.results, nil
}

// cacheProblem names the sizes of the three axes. Kernel Tuner also allows an expression, which is left out.
func cacheProblem(sizes gjson.Result) rules.Values {
	names := []string{"size_x", "size_y", "size_z"}
	problem := rules.Values{}
	axis := 0
	for _, size := range sizes.ForEach {
		if size.Type == gjson.Number && axis < len(names) {
			problem[names[axis]] = valueOf(size)
		}
		axis++
	}
	return problem
}

// fillFromKey takes the values that an entry lacks from its key, which is all of them joined by commas.
func fillFromKey(config config, names []string, key string) {
	if key == "" || strings.Count(key, ",")+1 != len(names) {
		return // a value has a comma in it
	}
	for i, word := range strings.Split(key, ",") {
		if config.lacks(names[i]) {
			config.set(names[i], rules.Scalar(word))
		}
	}
}

var cacheFailures = map[string]plan.Failure{
	"InvalidConfig":           plan.FailInvalid,
	"CompilationFailedConfig": plan.FailCompile,
}

// cacheOutcome reads a time in milliseconds. A failure's name is in place of the time or in __error__.
func cacheOutcome(time, failure gjson.Result) (outcome, error) {
	const failedMS = 1e20 // the time that early versions gave to a failure
	detail := cmp.Or(failure.Str, time.Str)
	switch {
	case detail != "":
		return outcome{failure: cmp.Or(cacheFailures[detail], plan.FailRuntime), detail: detail}, nil
	case !time.Exists():
		return outcome{}, errors.New("it has no time")
	case time.Num <= 0 || time.Num >= failedMS:
		return outcome{failure: plan.FailRuntime, detail: noTime}, nil
	}
	return outcome{us: 1000 * time.Num}, nil
}
