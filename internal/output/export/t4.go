package export

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"regexp"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/commands/stored"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

func init() {
	register(Format{
		Name:        "t4",
		Summary:     "every trial: a folder with a file for each problem",
		DefaultPath: "t4",
		OfTrials:    true,
		Files:       t4Files,
	})
}

func t4Files(_ context.Context, s Source) ([]File, error) {
	var files []File
	for _, p := range s.Problems {
		write := func(w io.Writer) error {
			trials, err := s.Trials(p.Key)
			if err != nil {
				return err
			}
			return writeT4(w, p, trials)
		}
		files = append(files, File{Name: t4Name(p), Write: write, Loss: t4Loss(p)})
	}
	return files, nil
}

func t4Loss(p paramstore.Problem) Loss {
	return func(old []byte, _ *stored.Selection) error {
		if held := gjson.GetBytes(old, "results.#").Int(); held > int64(p.Trials) {
			return fmt.Errorf("it has %d trials, and the store has %d", held, p.Trials)
		}
		return nil
	}
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// t4Name is readable as far as it goes, and its hash keeps apart the keys that read alike.
func t4Name(p paramstore.Problem) string {
	words := unsafeInName.ReplaceAllString(p.Key.Kernel+" "+p.Key.Problem+" "+p.Key.GPU, "_")
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", p.Key, p.Key.SMs))
	return fmt.Sprintf("%.120s_%x.t4.json", words, sum[:6])
}

// writeT4 writes trials as T4 results, one to a line.
func writeT4(w io.Writer, p paramstore.Problem, trials []paramstore.Trial) error {
	metadata, err := json.Marshal(t4Metadata(p))
	if err != nil {
		return err
	}
	text := bufio.NewWriter(w)
	fmt.Fprintf(text, "{\"schema_version\": \"1.0.0\",\n\"metadata\": %s,\n\"results\": [", metadata)
	separator := ""
	for _, t := range trials {
		row, err := json.Marshal(newT4Result(t))
		if err != nil {
			return err
		}
		fmt.Fprintf(text, "%s\n%s", separator, row)
		separator = ","
	}
	fmt.Fprint(text, "\n]}\n")
	return text.Flush()
}

func t4Metadata(p paramstore.Problem) map[string]any {
	metadata := map[string]any{
		"gpu":         p.Key.GPU,
		"sms":         p.Key.SMs,
		"arch":        p.GPU.Arch,
		"kernel":      p.Key.Kernel,
		"problem":     p.Values,
		"name":        p.Name,
		"count":       p.Count,
		"source_hash": p.Build.Source,
		"nvrtc":       p.Build.NVRTC,
		"replayed":    p.Key.Replayed,
		"timeunit":    "milliseconds",
	}
	if p.Winner != nil && p.Winner.CublasUS > 0 {
		metadata["cublas_us"] = p.Winner.CublasUS
	}
	return metadata
}

type t4Result struct {
	Timestamp     time.Time       `json:"timestamp,omitzero"`
	Configuration rules.Values    `json:"configuration"`
	Times         t4Times         `json:"times"`
	Invalidity    string          `json:"invalidity"`
	Correctness   int             `json:"correctness"`
	Measurements  []t4Measurement `json:"measurements"`
	Objectives    []string        `json:"objectives"`
	Detail        string          `json:"detail,omitempty"`
	Busy          bool            `json:"busy,omitempty"`
}

// t4Times has every cost that Kernel Tuner's reader expects, at 0 because a store does not keep
// them. The schema and that reader spell the first differently.
type t4Times struct {
	CompilationTime float64   `json:"compilation_time"`
	Compilation     float64   `json:"compilation"`
	Benchmark       float64   `json:"benchmark"`
	Framework       float64   `json:"framework"`
	SearchAlgorithm float64   `json:"search_algorithm"`
	Validation      float64   `json:"validation"`
	Runtimes        []float64 `json:"runtimes,omitempty"`
}

type t4Measurement struct {
	Name  string `json:"name"`
	Value any    `json:"value"`
	Unit  string `json:"unit"`
}

func newT4Result(t paramstore.Trial) t4Result {
	r := t4Result{
		Timestamp:     t.At,
		Configuration: t.Config,
		Invalidity:    string(t.Failure),
		Measurements:  []t4Measurement{{Name: "time", Value: t4Time(t), Unit: "ms"}},
		Objectives:    []string{"time"},
		Detail:        t.Detail,
		Busy:          t.Busy,
	}
	if t.Failure == "" {
		r.Invalidity = "correct"
		r.Correctness = 1
		r.Times.Runtimes = []float64{t.TimeUS / 1000}
	}
	if t.RelError > 0 && !math.IsInf(t.RelError, 0) {
		r.Measurements = append(r.Measurements, t4Measurement{Name: "rel_error", Value: t.RelError})
	}
	return r
}

// t4Time is in milliseconds. For a failure it is the name that Kernel Tuner has for that kind.
func t4Time(t paramstore.Trial) any {
	switch t.Failure {
	case "":
		return t.TimeUS / 1000
	case plan.FailCompile:
		return "CompilationFailedConfig"
	case plan.FailInvalid:
		return "InvalidConfig"
	}
	return "RuntimeFailedConfig"
}
