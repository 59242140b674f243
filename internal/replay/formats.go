package replay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/gpus"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
)

func (r *Recording) parse(root gjson.Result) (err error) {
	top, rows := root.Map(), new(table)
	switch {
	case top["cache"].IsObject():
		err = r.parseCache(top, rows)
	case top["results"].IsArray():
		err = r.parseT4(top, rows)
	case r.CutShort:
		return errors.New("it ends before its first result")
	default:
		return errOtherJSON
	}
	if err != nil {
		return err
	}
	r.Kernel = cmp.Or(r.Kernel, stem(r.Path))
	r.Name, r.Count, r.GPU.Name = cmp.Or(r.Name, stem(r.Path)), max(r.Count, 1), cmp.Or(r.GPU.Name, "unknown")
	for _, known := range gpus.Known {
		if known.Name == r.GPU.Name && (r.GPU.SMs == 0 || r.GPU.SMs == known.SMs) {
			r.GPU = known.Spec
		} else if known.Arch == r.GPU.Arch {
			r.GPU.MaxShared = known.MaxShared // a kernel's default config may depend on it
		}
	}
	return r.finish(rows)
}

// each visits the rows of a list or map. The last one of a file cut short may be only a part.
func (r *Recording) each(rows gjson.Result, visit func(key string, row gjson.Result) error) (err error) {
	n := 0
	rows.ForEach(func(key, row gjson.Result) bool {
		if n++; r.CutShort && !gjson.Valid(row.Raw) {
			return false
		}
		if err = visit(key.Str, row); err != nil {
			err = fmt.Errorf("result %d: %w", n, err)
		}
		return err == nil
	})
	return err
}

var cacheFailures = map[string]plan.Failure{"InvalidConfig": plan.FailInvalid, "CompilationFailedConfig": plan.FailCompile}

func (r *Recording) parseCache(top map[string]gjson.Result, rows *table) error {
	r.GPU.Name, r.Kernel, r.Problem = top["device_name"].String(), top["kernel_name"].String(), rules.Values{}
	for i, size := range top["problem_size"].Array() {
		if size.Type == gjson.Number && i < 3 {
			r.Problem["size_"+"xyz"[i:i+1]] = value(size)
		}
	}
	var names []string
	for _, name := range top["tune_params_keys"].Array() {
		names = append(names, name.String())
	}
	if err := rows.name(names); err != nil {
		return fmt.Errorf("tune_params_keys: %w", err)
	}
	return r.each(top["cache"], func(key string, entry gjson.Result) error {
		var time, mishap gjson.Result
		point, err := rows.point(entry, func(name string, field gjson.Result) error {
			switch name {
			case "time":
				time = field
			case "__error__":
				mishap = field
			}
			return nil
		}, key)
		if err != nil {
			return err
		}
		detail := cmp.Or(mishap.Str, time.Str)
		if !time.Exists() && detail == "" {
			return errors.New("it has no time")
		}
		const oldFailure = 1e20 // the time that early versions gave to a failure
		if detail == "" && time.Num > 0 && time.Num < oldFailure {
			rows.add(point, row{us: 1000 * time.Num})
		} else {
			rows.add(point, row{failure: cmp.Or(cacheFailures[detail], plan.FailRuntime), detail: cmp.Or(detail, "no time was recorded")})
		}
		return nil
	})
}

var microseconds = map[string]float64{
	"": 1e3, "ms": 1e3, "milliseconds": 1e3, "miliseconds": 1e3, "us": 1, "µs": 1, "microseconds": 1,
	"ns": 1e-3, "nanoseconds": 1e-3, "s": 1e6, "seconds": 1e6,
}

func (r *Recording) parseT4(top map[string]gjson.Result, rows *table) error {
	if version := top["schema_version"].String(); version != "" && !strings.HasPrefix(version+".", "1.") {
		return fmt.Errorf("its schema_version is %s, and this tuna reads version 1", version)
	}
	about := top["metadata"].Map()
	r.GPU = gpus.Spec{Name: about["gpu"].String(), SMs: int(about["sms"].Int()), Arch: int(about["arch"].Int())}
	r.Kernel, r.Name, r.Count, r.Problem = about["kernel"].String(), about["name"].String(), about["count"].Int(), rules.Values{}
	r.cublasUS = about["cublas_us"].Num
	if problem := about["problem"]; problem.IsObject() {
		if err := json.Unmarshal([]byte(problem.Raw), &r.Problem); err != nil {
			return fmt.Errorf("metadata: %w", err)
		}
	}
	return r.each(top["results"], func(_ string, result gjson.Result) error {
		fields := result.Map()
		if rows.params == nil {
			var names []string
			for name := range fields["configuration"].ForEach {
				names = append(names, name.Str)
			}
			if err := rows.name(names); err != nil {
				return fmt.Errorf("configuration: %w", err)
			}
		}
		point, err := rows.point(fields["configuration"], func(name string, _ gjson.Result) error {
			return fmt.Errorf("it has a parameter %q that the first result lacks", name)
		}, "")
		if err != nil {
			return err
		}
		outcome, err := t4Row(fields, about["timeunit"].Str)
		rows.add(point, outcome)
		return err
	})
}

// t4Row goes by invalidity, because Kernel Tuner gives a correctness of 1 to failures too.
func t4Row(fields map[string]gjson.Result, fileUnit string) (row, error) {
	time := fields["measurements"].Get(`#(name=="time")`)
	measured, unit := time.Get("value"), time.Get("unit").Str
	switch failure := plan.Failure(fields["invalidity"].Str); failure {
	case plan.FailCompile, plan.FailRuntime, plan.FailTimeout, plan.FailWrong, plan.FailInvalid:
		return row{failure: failure, detail: cmp.Or(fields["detail"].Str, measured.Str)}, nil
	case "correct", "":
	default:
		return row{}, fmt.Errorf("%q is not an invalidity of T4", failure)
	}
	if !measured.Exists() {
		measured, unit = fields["times"].Get("runtimes"), ""
	}
	scale, known := microseconds[strings.ToLower(cmp.Or(unit, fileUnit))]
	if !known {
		return row{}, fmt.Errorf("%q is not a unit of time", cmp.Or(unit, fileUnit))
	}
	var mean float64
	samples := measured.Array()
	for _, sample := range samples {
		mean += sample.Num / float64(len(samples))
	}
	if us := mean * scale; us > 0 && !math.IsInf(us, 1) {
		return row{us: us}, nil
	}
	return row{failure: plan.FailRuntime, detail: cmp.Or(measured.Str, "no time was recorded")}, nil
}

// value gives 2 and 2.0 one form. A list or a map is a value by its text.
func value(v gjson.Result) any {
	switch {
	case v.Type == gjson.Number && v.Num == math.Trunc(v.Num) && math.Abs(v.Num) < 1<<62:
		return v.Int()
	case v.Type == gjson.Number && !math.IsInf(v.Num, 0), v.Type == gjson.String, v.IsBool():
		return v.Value()
	}
	return strings.Join(strings.Fields(v.Raw), "")
}
