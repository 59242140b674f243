package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
)

// fakeMachine runs commands in a folder of their own, with the fake driver's cards.
type fakeMachine struct {
	t      *testing.T
	folder string
	driver fakedriver.Driver
	env    []string
	kernel []string // the flags that choose one good config of the scripted kernel
}

func newFakeMachine(t *testing.T, cards ...fakedriver.Card) *fakeMachine {
	t.Helper()
	if nvrtc, _ := machineHas("nvrtc"); !nvrtc {
		t.Skip("needs NVRTC")
	}
	t.Parallel() // much of the time goes to waiting for utilization to settle
	driver, err := fakedriver.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &fakeMachine{
		t: t, folder: t.TempDir(), driver: driver,
		env:    append(slices.Concat(os.Environ(), driver.Env(cards...)), fakedriver.ClockVariable+"="+fakedriver.NewClock(t)),
		kernel: []string{"--shapes", driver.Manifest(), "--set", "HABIT=good", "--set", "US=100"},
	}
}

// want runs tuna, and checks its status and that it prints each of parts. It returns stdout.
func (m *fakeMachine) want(status int, args []string, parts ...string) string {
	m.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command("tuna", args...)
	cmd.Dir = m.folder
	cmd.Env = m.env
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	printed := stdout.String() + stderr.String()
	if cmd.ProcessState.ExitCode() != status {
		m.t.Fatalf("tuna %q: %v, not status %d:\n%s", args, err, status, printed)
	}
	for _, part := range parts {
		if !strings.Contains(printed, part) {
			m.t.Errorf("tuna %q does not print %q:\n%s", args, part, printed)
		}
	}
	return stdout.String()
}

// on returns a command's arguments for the scripted kernel.
func (m *fakeMachine) on(command string, flags ...string) []string {
	return append(append([]string{command}, m.kernel...), flags...)
}

func h100With(programs ...fakedriver.Program) fakedriver.Card {
	card := fakedriver.H100
	card.Programs = programs
	return card
}

var (
	xorg    = fakedriver.Program{Name: "Xorg", PID: 900, Graphics: true, Percent: 2}
	browser = fakedriver.Program{Name: "firefox", PID: 901}
)

func TestMachine_AnIdleDesktopIsNotBusy(t *testing.T) {
	m := newFakeMachine(t, h100With(xorg, browser))
	m.want(0, []string{"gpus"}, "idle")
	row := gjson.Get(m.want(0, m.on("tune", "--json")), "results.0")
	if row.Get("busy").Bool() || !row.Get("config").Exists() {
		t.Error(row)
	}
}

func TestMachine_AGraphicsLoadIsBusyAndNamed(t *testing.T) {
	blender := fakedriver.Program{Name: "blender", PID: 902, Graphics: true, Percent: 80}
	m := newFakeMachine(t, h100With(xorg, browser, blender))
	m.want(0, []string{"gpus"}, "Index 0 is busy with blender (pid 902, 80%), Xorg (pid 900, 2%).")
	m.want(1, m.on("tune"), "another process is using GPU 0", "blender (pid 902, 80%)", "--allow-busy")
	m.want(0, m.on("tune", "--allow-busy", "--json"), `"busy": true`)
}

func TestMachine_ANameTakesTheCardWithNoLoad(t *testing.T) {
	m := newFakeMachine(t, h100With(fakedriver.Program{Name: "python", PID: 7, Percent: 99}), h100With(xorg, browser))
	m.want(0, m.on("tune", "--gpu", "h100"), "tuning on GPU 1")
}

func TestMachine_ListsMoreProcessesThanFitAtFirst(t *testing.T) {
	var programs []fakedriver.Program
	for i := range 200 {
		programs = append(programs, fakedriver.Program{Name: "rank", PID: 1000 + i, Percent: 1})
	}
	newFakeMachine(t, h100With(programs...)).want(0, []string{"gpus"}, "rank (pid 1004, 1%), and 195 more")
}

func TestMachine_MIG(t *testing.T) {
	part := fakedriver.H100
	part.MIG = true
	shared := part
	shared.Programs = []fakedriver.Program{browser}
	m := newFakeMachine(t, shared, part)
	const uuid = "MIG-fafafafa-fafa-fafa-fafa-fafafafafa01"
	m.want(0, []string{"gpus", "--json"}, `"smi_index": 1`, `"uuid": "`+uuid)
	m.want(0, m.on("tune", "--gpu", uuid), "tuning on GPU 1")
	m.want(0, m.on("bench", "--gpu", uuid, "--json", "--min-time", "1ms"), `"clock_share": 1`)
	// Load cannot be measured there, so a compute context counts as one.
	m.want(1, m.on("tune", "--gpu", "0"), "firefox (pid 901)")
}

func TestMachine_WithoutNVML(t *testing.T) {
	m := newFakeMachine(t, fakedriver.H100)
	m.env = append(m.env, fakedriver.NoNVMLVariable+"=1")
	m.want(0, []string{"gpus"}, "unknown")
	m.want(0, m.on("tune"), "cannot tell whether another process is using GPU 0")
}

func TestMachine_IndexesThatDiffer(t *testing.T) {
	m := newFakeMachine(t, fakedriver.H100)
	if text := m.want(0, []string{"gpus"}); strings.Contains(text, "nvidia-smi") {
		t.Error(text)
	}
	m.env = append(m.env, fakedriver.HiddenCardsVariable+"=2")
	m.want(0, []string{"gpus"}, "Index 0, as CUDA and --gpu count, is GPU 2 in nvidia-smi.")
}

func TestMachine_MinClockIsAShareOfTheDefault(t *testing.T) {
	slow := fakedriver.H100
	slow.ClockPercent = 70
	m := newFakeMachine(t, slow)
	bench := m.on("bench", "--config", "default", "--min-time", "1ms", "--timeout", "50ms")
	m.want(0, bench, "timed at 70% of the default clock")
	if text := m.want(0, append(bench, "--min-clock", "65", "--json")); strings.Contains(text, "default clock") {
		t.Error(text)
	}
}

func TestMachine_NVRTCTooOldForTheCard(t *testing.T) {
	future := fakedriver.H100
	future.Arch = 990
	m := newFakeMachine(t, future)
	m.want(1, m.on("tune"), "cannot compile for sm_990", "Install an NVRTC newer than 13.0")
	if _, err := os.Stat(filepath.Join(m.folder, "tuna.db")); err == nil {
		t.Error("it went on to make a store")
	}
}

func TestMachine_LookupServesACardThatTunaHasNeverHeardOf(t *testing.T) {
	card := fakedriver.H100
	card.Name, card.SMs = "NVIDIA H20", 78
	m := newFakeMachine(t, card)
	shipped, err := filepath.Abs("../../param_map.json")
	if err != nil {
		t.Fatal(err)
	}
	lookup := []string{"lookup", "--map", shipped, "--kernel", "gemm", "m=16", "n=8192", "k=8192"}
	m.want(0, lookup, `"gpu": "NVIDIA H20"`, `"match": "nearest"`, `"other_gpu": true`)
	m.want(0, append(lookup, "--gpu", "h20"), `"gpu": "NVIDIA H20"`)
}
