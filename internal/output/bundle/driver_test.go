package bundle

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// codeSum is the checksum by which the fake driver names a function's machine code.
func codeSum(l plan.Launch) (sum uint32) {
	// NVRTC 12 puts its own version in the header's e_version, which debug/elf refuses.
	cubin := slices.Clone(l.Cubin)
	binary.LittleEndian.PutUint32(cubin[20:], uint32(elf.EV_CURRENT))
	code := must(must(elf.NewFile(bytes.NewReader(cubin))).Section(".text." + l.Symbol).Data())
	for word := range slices.Chunk(code, 4) {
		sum = sum*31 + binary.LittleEndian.Uint32(word)
	}
	return sum
}

// fakeLog is what the fake driver writes when it is given these launches.
func fakeLog(launches []plan.Launch, buffers map[string]plan.Buffer) string {
	address := func(name string) string {
		b := buffers[name]
		switch {
		case b.Count == 0:
			return " 0000000000000000"
		case b.Role == plan.Counters:
			return " zeros"
		}
		return fmt.Sprintf(" @%d", b.Bytes())
	}
	var log strings.Builder
	for _, l := range launches {
		for symbol, name := range l.Constants {
			fmt.Fprintf(&log, "copy %s %d%s\n", symbol, buffers[name].Bytes(), address(name))
		}
		fmt.Fprintf(&log, "%s %08x stream 0 %v %v %d %d", l.Symbol, codeSum(l), l.Grid, l.Block, l.Cluster, l.Shared)
		if l.Overlap {
			log.WriteString(" overlaps")
		}
		for _, a := range l.Args {
			switch {
			case a.Scalar != nil:
				fmt.Fprintf(&log, " %x", a.Scalar)
			case a.Map != nil:
				fmt.Fprintf(&log, "%s%v%v", address(a.Buffer), a.Map.Shape, a.Map.Box)
			default:
				log.WriteString(address(a.Buffer))
			}
		}
		log.WriteByte('\n')
	}
	return log.String()
}

// useFakeDriver gives the processes that the test starts an H100, which traces their launches to a file.
func useFakeDriver(t *testing.T, trace string) fakedriver.Driver {
	driver := must(fakedriver.Build(t.TempDir()))
	for _, variable := range driver.Env(fakedriver.H100) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	t.Setenv(fakedriver.TraceVariable, trace)
	return driver
}

// Python and the C++ example each load an exported bundle in a new process, and the driver must
// see the config, code, geometry and arguments that the tuner would have launched.
func TestRunners_LaunchAsTheManifestDoes(t *testing.T) {
	pool := newPool(t)
	items := everyWinners()
	folder := t.TempDir()
	if pool.NVRTC.Includes == nil {
		t.Skip("the C++ example needs the toolkit's cuda.h")
	}
	in := func(name string) string { return filepath.Join(folder, name) }
	include := "-I" + pool.NVRTC.Includes[0]
	var file bytes.Buffer
	must(0, Write(t.Context(), &file, pool, items))
	must(0, os.WriteFile(in("every.bundle"), file.Bytes(), 0o644))
	must(0, os.CopyFS(in("unzipped"), must(zip.NewReader(bytes.NewReader(file.Bytes()), int64(file.Len())))))
	driver := useFakeDriver(t, in("log"))

	check := func(t *testing.T, runner func(rules.Values) *exec.Cmd) {
		for problem, config := range map[string]string{
			"m=16 n=64": "LOG_TILE=5 parts=2", "m=3 n=64": "LOG_TILE=5 parts=2", "m=0 n=64": "LOG_TILE=5 parts=2",
			"m=513 n=64": "LOG_TILE=5 parts=1", "m=100 n=32": "LOG_TILE=5 parts=1", "m=1 n=128": "LOG_TILE=5 parts=2",
			"m=24 n=32": "LOG_TILE=5 parts=2", // its own shape was tuned only for a far-off batch
			"m=7 n=40":  "LOG_TILE=3 parts=2", "m=24 n=8": "LOG_TILE=4 parts=2", "m=133 n=200": "LOG_TILE=4 parts=1",
		} {
			instance := must(items[0].Kernel.Bind(must(rules.ParseValues(problem)), items[0].GPU))
			setup, call := must(instance.Setup()), must(instance.Plan(must(rules.ParseValues(config))))
			launches := slices.Concat(setup.Prepare.Launches, call.Launches)
			must(pool.Link(t.Context(), 90, launches))
			for _, b := range setup.Buffers {
				must(0, os.WriteFile(in(b.Name+".bin"), make([]byte, b.Bytes()), 0o644))
			}
			must(0, os.WriteFile(in("log"), nil, 0o644))
			var chosen rules.Values
			must(0, json.Unmarshal(output(t, runner(instance.Problem)), &chosen))
			logged := string(must(os.ReadFile(in("log"))))
			if chosen.String() != config {
				t.Errorf("%s ran %s, want %s", problem, chosen, config)
			} else if diff := cmp.Diff(fakeLog(launches, buffersOf(setup, call)), logged); diff != "" {
				t.Errorf("%s (-manifest +driver):\n%s", problem, diff)
			}
		}
	}
	t.Run("python", func(t *testing.T) {
		check(t, func(problem rules.Values) *exec.Cmd {
			return python("testdata/launch.py", in("every.bundle"), folder, "every", string(must(json.Marshal(problem))))
		})
	})
	t.Run("cpp", func(t *testing.T) {
		program := compileCpp(t, include, "../../../examples/cpp/run_bundle.cpp", driver.Library())
		check(t, func(problem rules.Values) *exec.Cmd {
			return exec.Command(program, append([]string{in("unzipped"), folder, "every"}, strings.Fields(problem.String())...)...)
		})
	})
}
