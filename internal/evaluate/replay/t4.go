package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// t4Reader reads results in T4, the format that Kernel Tuner, KTT and `tuna export` share.
type t4Reader struct {
	budget  *budget
	results *table // nil until the first result has named the parameters
	// unscaled lists the rows whose time has no unit of its own. The file's unit may come after them.
	unscaled []int
}

func newT4Reader(header map[string]gjson.Result, b *budget) (*t4Reader, error) {
	return &t4Reader{budget: b}, checkT4Version(header)
}

func checkT4Version(header map[string]gjson.Result) error {
	if version := header["schema_version"].String(); version != "" && !strings.HasPrefix(version+".", "1.") {
		return fmt.Errorf("its schema_version is %.20s, and this tuna reads version 1", version)
	}
	return nil
}

// t4Result is the fields of a result that a replay uses.
type t4Result struct {
	configuration, times, measurements, objectives gjson.Result
	invalidity, detail                             string
}

func splitT4Result(result gjson.Result) (fields t4Result) {
	for name, field := range result.ForEach {
		switch name.Str {
		case "configuration":
			fields.configuration = field
		case "times":
			fields.times = field
		case "measurements":
			fields.measurements = field
		case "objectives":
			fields.objectives = field
		case "invalidity":
			fields.invalidity = field.Str
		case "detail":
			fields.detail = field.Str
		}
	}
	return fields
}

func (t *t4Reader) add(_ string, result gjson.Result) error {
	fields := splitT4Result(result)
	config, err := t.config(fields.configuration)
	if err != nil {
		return err
	}
	recorded, unit, err := fields.outcome()
	if err != nil {
		return err
	}
	switch {
	case recorded.failure != "":
	case unit == "":
		t.unscaled = append(t.unscaled, len(t.results.rows))
	default:
		recorded, err = scaled(recorded.us, unit)
	}
	if err != nil {
		return err
	}
	return t.results.add(config, recorded)
}

func (t *t4Reader) config(configuration gjson.Result) (config, error) {
	if t.results == nil {
		var names []string
		for name := range configuration.ForEach {
			names = append(names, name.Str)
		}
		results, err := newTable(names, t.budget)
		if err != nil {
			return config{}, fmt.Errorf("configuration: %w", err)
		}
		t.results = results
	}
	c := t.results.newConfig()
	for name, field := range configuration.ForEach {
		if !c.has(name.Str) {
			return config{}, fmt.Errorf("it has a parameter %.60q that the first result lacks", name.Str)
		}
		c.set(name.Str, valueOf(field))
	}
	return c, nil
}

// outcome returns a failure, or a time in the unit that it also returns, which may be none. It goes
// by invalidity, because Kernel Tuner and KTT give a correctness of 1 to most failures too.
func (r t4Result) outcome() (recorded outcome, unit string, err error) {
	time, unit := r.time()
	switch failure := plan.Failure(r.invalidity); failure {
	case plan.FailCompile, plan.FailRuntime, plan.FailTimeout, plan.FailWrong, plan.FailInvalid:
		// Kernel Tuner writes the failure's name in place of the time.
		return outcome{failure: failure, detail: cmp.Or(r.detail, time.Str)}, "", nil
	case "correct", "":
	default:
		return outcome{}, "", fmt.Errorf("%.60q is not an invalidity of T4", failure)
	}
	if average := mean(time); average > 0 {
		return outcome{us: average}, unit, nil
	}
	return outcome{failure: plan.FailRuntime, detail: cmp.Or(time.Str, noTime)}, "", nil
}

// time returns the measurement called "time", or else the objective's if that is in a unit of time,
// or else the runtimes. Files converted from KTT's own format call it "TotalDuration".
func (r t4Result) time() (time gjson.Result, unit string) {
	time, unit = r.measurement("time")
	if time.Exists() {
		return time, unit
	}
	time, unit = r.measurement(r.objectives.Get("0").Str)
	if _, isTime := microsecondsPer[strings.ToLower(unit)]; isTime && time.Exists() {
		return time, unit
	}
	return r.times.Get("runtimes"), ""
}

func (r t4Result) measurement(name string) (value gjson.Result, unit string) {
	for _, m := range r.measurements.ForEach {
		if m.Get("name").Str == name {
			return m.Get("value"), m.Get("unit").Str
		}
	}
	return gjson.Result{}, ""
}

// mean returns a number, or the mean of a list of them. A number may be written as text.
func mean(numbers gjson.Result) float64 {
	count := 0.0
	for range numbers.ForEach {
		count++
	}
	result := 0.0
	for _, number := range numbers.ForEach {
		if number.Type == gjson.Number || number.Type == gjson.String {
			result += number.Float() / count
		}
	}
	return result
}

// microsecondsPer has "miliseconds" because the Benchmark Hub's files spell it so.
var microsecondsPer = map[string]float64{
	"ns": 1e-3, "nanoseconds": 1e-3,
	"us": 1, "µs": 1, "microseconds": 1,
	"ms": 1e3, "milliseconds": 1e3, "miliseconds": 1e3,
	"s": 1e6, "seconds": 1e6,
}

// scaled returns the outcome of a config that took a time in some unit.
func scaled(time float64, unit string) (outcome, error) {
	scale, known := microsecondsPer[strings.ToLower(unit)]
	if !known {
		return outcome{}, fmt.Errorf("%.60q is not a unit of time", unit)
	}
	if us := time * scale; us > 0 && !math.IsInf(us, 1) {
		return outcome{us: us}, nil
	}
	return outcome{failure: plan.FailRuntime, detail: noTime}, nil
}

func (t *t4Reader) finish(r *Recording, header map[string]gjson.Result) (*table, error) {
	if err := checkT4Version(header); err != nil {
		return nil, err
	}
	metadata := header["metadata"]
	if err := t.describe(r, metadata); err != nil {
		return nil, fmt.Errorf("metadata: %w", err)
	}
	fileUnit := cmp.Or(metadata.Get("timeunit").Str, "ms") // as Kernel Tuner's times are
	for _, i := range t.unscaled {
		row := &t.results.rows[i]
		recorded, err := scaled(row.us, fileUnit)
		if err != nil {
			return nil, fmt.Errorf("metadata: %w", err)
		}
		row.outcome = recorded
	}
	// KTT writes every value as text. In tuna's own files, text was text in the manifest too.
	if t.results != nil && !metadata.Get("source_hash").Exists() {
		t.results.readNumbersInText()
	}
	return t.results, nil
}

// describe reads what tuna's own export says of the problem, and the card that KTT names. The
// schema leaves metadata open.
func (t *t4Reader) describe(r *Recording, metadata gjson.Result) error {
	r.GPU = gpus.Spec{
		Name: cmp.Or(metadata.Get("gpu").String(), metadata.Get("device").Str),
		SMs:  int(metadata.Get("sms").Int()),
		Arch: int(metadata.Get("arch").Int()),
	}
	r.Kernel = metadata.Get("kernel").String()
	r.Name = metadata.Get("name").String()
	r.Count = metadata.Get("count").Int()
	r.cublasUS = metadata.Get("cublas_us").Num
	r.Problem = rules.Values{}
	problem := metadata.Get("problem")
	if !problem.IsObject() {
		return nil
	}
	if len(problem.Raw) > maxProblemBytes {
		return fmt.Errorf("the problem is longer than the limit of %d bytes", maxProblemBytes)
	}
	if err := t.budget.spend(problemCost * len(problem.Raw)); err != nil {
		return err
	}
	return json.Unmarshal([]byte(problem.Raw), &r.Problem)
}
