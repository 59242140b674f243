package python

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/evaluate"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// request goes to a process that imports a kernel's file. With only a Key, it releases that problem.
type request struct {
	Load *loadRequest `json:"load,omitempty"`

	Function string `json:"function,omitempty"`
	Argument any    `json:"argument,omitempty"`

	Key  string       `json:"key,omitempty"`
	Open *openRequest `json:"open,omitempty"`
	Run  *runRequest  `json:"run,omitempty"`
}

// purpose says what a process imports a kernel's file for.
type purpose string

const (
	toTime     purpose = "time"
	toDryRun   purpose = "dry run"
	toFunction purpose = "function"
)

// loadRequest is a process's first.
type loadRequest struct {
	Purpose purpose   `json:"purpose"`
	File    string    `json:"file"`   // empty for recorded launches, which tuna's own replay.py runs
	Path    []string  `json:"path"`   // folders to import from
	Hashed  []string  `json:"hashed"` // the files that the kernel's hash covers
	Card    gpus.Spec `json:"card"`   // that a dry run stands for
	L2      int       `json:"l2"`
}

// openRequest makes a problem's inputs and its right answer, which then stay on the device.
type openRequest struct {
	Method evaluate.Method `json:"method"`

	Problem    values    `json:"problem"`
	Tolerances []float64 `json:"tolerances"`
	Bytes      float64   `json:"bytes"`
	BytesIn    string    `json:"bytes_in"`
	Cold       []string  `json:"cold"`   // nil for every tensor
	Writes     []string  `json:"writes"` // nil for those that the first config writes
}

// runRequest verifies configs, and then takes Rounds samples of each in turns.
type runRequest struct {
	Configs []values `json:"configs"`
	// First shows what a call writes and, if the file has no reference, what is right. With nil,
	// the first of Configs that runs does.
	First     values `json:"first"`
	MaxShared int    `json:"max_shared"`

	Launches     int     `json:"launches"`      // to check
	Checked      int     `json:"checked"`       // of those, by earlier requests
	CheckSeconds float64 `json:"check_seconds"` // for each config's launches after the second; 0 for no limit

	Rounds   int     `json:"rounds"`
	WindowUS float64 `json:"window_us"` // the least length of a sample
	CutoffUS float64 `json:"cutoff_us"` // a config slower than this gets one sample
	Hot      bool    `json:"hot"`
	Recheck  bool    `json:"recheck"`  // verify again after timing
	Deadline float64 `json:"deadline"` // in Unix seconds; 0 for none

	ByEvents    []values `json:"by_events,omitempty"`    // configs that are not to be captured
	CompileHere []string `json:"compile_here,omitempty"` // keys of launches that no compiler could take
	Cautious    bool     `json:"cautious"`               // end a call at its first launch that is not compiled
}

// fault says why a request was not carried out.
type fault string

// Any other fault is an error that says nothing about a config.
const (
	faultInput        fault = "input"        // the kernel's file or the interpreter is at fault
	faultNotOpen      fault = "not open"     // the problem was never opened, or was dropped to make room
	faultMissing      fault = "missing"      // Launches must be compiled first
	faultNotPortable  fault = "not portable" // a compiler cannot rebuild the launch
	faultUncapturable fault = "uncapturable" // a capture of Config failed, and the process must be replaced
	faultDead         fault = "dead"         // the context is lost or memory is damaged, and the process must be replaced
	faultNoMemory     fault = "no memory"    // even with every other problem dropped
	faultLate         fault = "late"         // the deadline passed
)

type reply struct {
	Fault    fault    `json:"fault"`
	Detail   string   `json:"detail"`
	Launches []launch `json:"launches"`
	Config   int      `json:"config"` // a place in the request's Configs

	Versions string          `json:"versions"`
	Result   json.RawMessage `json:"result"`

	Ready        bool       `json:"ready"` // the problem knows what is right, and what a call writes
	HasReference bool       `json:"has_reference"`
	Bytes        float64    `json:"bytes"`
	Baselines    []baseline `json:"baselines"`

	Readings []reading `json:"readings"`
	Worn     bool      `json:"worn"` // the process has grown, and should be replaced

	restarted bool // the run ended a process
}

type baseline struct {
	Name   string       `json:"name"`
	Config rules.Values `json:"config"`
}

// launch is a Triton kernel and its specialisation, and the request to compile it.
type launch struct {
	Key         string            `json:"key"` // in Triton's cache
	Pickle      []byte            `json:"pickle"`
	MaxShared   int               `json:"max_shared"`
	Environment map[string]string `json:"environment"`
}

// reading's times are in microseconds per call.
type reading struct {
	Failure  plan.Failure     `json:"failure"`
	Detail   string           `json:"detail"`
	RelError float64          `json:"rel_error"`
	Checked  int              `json:"checked"` // launches
	Samples  []float64        `json:"samples"`
	Hot      []float64        `json:"hot"`
	CPU      float64          `json:"cpu_us"`
	Note     string           `json:"note"`
	ByEvents bool             `json:"by_events"`
	Uses     []plan.Resources `json:"uses"` // for each launch, in a dry run
}

func (r reading) rejection() error {
	if r.Failure == "" {
		return nil
	}
	return &plan.Rejection{Failure: r.Failure, Detail: r.Detail}
}

// values is a problem or a config on its way to Python, where 2.0 and 2 are of different types.
type values rules.Values

func (v values) MarshalJSON() ([]byte, error) {
	if v == nil {
		return []byte("null"), nil
	}
	spelt := map[string]any{}
	for name, value := range v {
		spelt[name] = value
		if number, ok := value.(float64); ok && !strings.ContainsAny(fmt.Sprint(number), ".e") {
			spelt[name] = json.Number(fmt.Sprint(number) + ".0")
		}
	}
	return json.Marshal(spelt)
}

// err returns a reply's fault as an error that blames no config.
func (r reply) err() error {
	switch r.Fault {
	case "":
		return nil
	case faultInput:
		return input.Errorf("%s", r.Detail)
	case faultNoMemory:
		return fmt.Errorf("not enough GPU memory: %s", r.Detail)
	case faultLate:
		return context.DeadlineExceeded
	}
	return errors.New(cmp.Or(r.Detail, string(r.Fault)))
}
