package export

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/tuna-autotuner/tuna/internal/input"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/rules"
	"github.com/tuna-autotuner/tuna/paramstore"
)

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
	r := t4Result{Timestamp: t.At, Configuration: t.Config, Invalidity: string(t.Failure), Objectives: []string{"time"}, Detail: t.Detail, Busy: t.Busy}
	var value any = "RuntimeFailedConfig"
	switch t.Failure {
	case "":
		value, r.Times.Runtimes, r.Invalidity, r.Correctness = t.TimeUS/1000, []float64{t.TimeUS / 1000}, "correct", 1
	case plan.FailCompile:
		value = "CompilationFailedConfig"
	case plan.FailInvalid:
		value = "InvalidConfig"
	}
	r.Measurements = []t4Measurement{{"time", value, "ms"}}
	if t.RelError > 0 && !math.IsInf(t.RelError, 0) {
		r.Measurements = append(r.Measurements, t4Measurement{"rel_error", t.RelError, ""})
	}
	return r
}

// T4 writes the trials of a problem's latest build as T4 results, one to a line.
func T4(w io.Writer, s *paramstore.Store, p paramstore.Problem) error {
	trials, err := s.Trials(p.Key, p.Build)
	if err != nil {
		return err
	}
	about := map[string]any{
		"gpu": p.Key.GPU, "sms": p.Key.SMs, "arch": p.GPU.Arch, "kernel": p.Key.Kernel, "problem": p.Values, "name": p.Name, "count": p.Count,
		"source_hash": p.Build.Source, "nvrtc": p.Build.NVRTC, "replayed": p.Key.Replayed, "timeunit": "milliseconds",
	}
	if p.Winner != nil && p.Winner.CublasUS > 0 {
		about["cublas_us"] = p.Winner.CublasUS
	}
	metadata, err := json.Marshal(about)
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

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// t4Name is readable as far as it goes, and its hash keeps apart the keys that read alike.
func t4Name(p paramstore.Problem) string {
	words := unsafeInName.ReplaceAllString(p.Key.Kernel+" "+p.Key.Problem+" "+p.Key.GPU, "_")
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", p.Key, p.Key.SMs))
	return fmt.Sprintf("%.120s_%x.t4.json", words, sum[:6])
}

// T4Folder writes a T4 file for each problem. None is put in place until all are written, and other
// files in the folder stay.
func T4Folder(folder string, s *paramstore.Store, problems []paramstore.Problem) error {
	info, err := os.Stat(folder)
	if err == nil && !info.IsDir() {
		return input.Errorf("%s is a file, and the t4 format is a folder with a file for each problem", folder)
	} else if err != nil {
		defer func() { _ = os.Remove(folder) }() // only if nothing was put in it
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	drafts, err := os.MkdirTemp(folder, ".drafts")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(drafts) }()
	for _, p := range problems {
		file, err := os.Create(filepath.Join(drafts, t4Name(p)))
		if err != nil {
			return err
		}
		if err := errors.Join(T4(file, s, p), file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	for _, p := range problems {
		if err := os.Rename(filepath.Join(drafts, t4Name(p)), filepath.Join(folder, t4Name(p))); err != nil {
			return err
		}
	}
	return nil
}
