package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/tidwall/gjson"

	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
	"github.com/tuna-autotuner/tuna/internal/output/bundle"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// server starts a model of the scripted kernel, as a loader would. Each problem has three configs for each habit.
type server struct {
	*fakeMachine
	cache string
	sizes string
}

// started is what one start did.
type started struct {
	bundle, notes, stderr string
	status, launches      int
}

func newServer(t *testing.T, habits string) *server {
	t.Helper()
	m := newFakeMachine(t, fakedriver.H100)
	s := &server{fakeMachine: m, cache: filepath.Join(m.folder, "cache"), sizes: "100, 200"}
	s.env = append(s.env, "TUNA_CACHE="+s.cache, "TMPDIR="+t.TempDir())
	first, _, _ := strings.Cut(habits, ",")
	s.edit(s.driver.Manifest(), `(?s)parameters:.*buffers:`, fmt.Sprintf(
		"parameters:\n  HABIT: {values: [%s], default: '%q'}\n  US: {values: [100, 10, 50], default: 100, macro: false}\nbuffers:", habits, first))
	return s
}

func (s *server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *server) edit(path, pattern, replacement string) {
	text, err := os.ReadFile(path)
	s.check(err)
	s.check(os.WriteFile(path, regexp.MustCompile(pattern).ReplaceAllLiteral(text, []byte(replacement)), 0o644))
}

func (s *server) moveTo(card fakedriver.Card) { s.env = append(s.env, s.driver.Env(card)...) }

func (s *server) command(budget string, environment ...string) *exec.Cmd {
	cmd := exec.Command("tuna", "first-start", s.sizes, "--time", budget, "--listed")
	cmd.Stdin = strings.NewReader(fmt.Sprintf("kernel: %s\nshapes: [{name: layer, n: [%s]}]", s.driver.Manifest(), s.sizes))
	cmd.Env = slices.Concat(s.env, environment)
	return cmd
}

func (s *server) run(cmd *exec.Cmd) started {
	log := filepath.Join(s.t.TempDir(), "log")
	var stdout, stderr strings.Builder
	cmd.Env = append(cmd.Env, fakedriver.LogVariable+"="+log)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run()
	logged, _ := os.ReadFile(log)
	return started{
		bundle: gjson.Get(stdout.String(), "..#.bundle|0").Str, notes: gjson.Get(stdout.String(), "..#.note").Raw,
		stderr: stderr.String(), status: cmd.ProcessState.ExitCode(), launches: bytes.Count(logged, []byte("launch")),
	}
}

// start must give a bundle with a winner for each problem, and say each of the notes.
func (s *server) start(budget string, notes ...string) started {
	s.t.Helper()
	result := s.run(s.command(budget))
	data, _ := os.ReadFile(result.bundle)
	if winners, _ := bundle.Winners(data); result.status != 0 || len(winners) != strings.Count(s.sizes, ",")+1 {
		s.t.Fatalf("%d winners: %+v", len(winners), result)
	}
	for _, note := range notes {
		if !strings.Contains(result.notes, note) {
			s.t.Errorf("it did not say %q: %s", note, result.notes)
		}
	}
	return result
}

// startsAtOnce must give the same bundle as before, with no word and no launch.
func (s *server) startsAtOnce(budget string, before started) {
	s.t.Helper()
	if again := s.start(budget); again.bundle != before.bundle || again.launches > 0 || again.notes != "[]" {
		s.t.Errorf("after %s, a start gave %+v", before.bundle, again)
	}
}

func (s *server) file(name string) string {
	return filepath.Join(s.cache, "serving", "NVIDIA_H100_80GB_HBM3-132", name)
}

// trials returns when each stored trial ran.
func (s *server) trials() map[string]time.Time {
	found := map[string]time.Time{}
	store, err := paramstore.Open(s.file("tuna.db"), paramstore.Options{ReadOnly: true})
	if err != nil {
		return found
	}
	problems, err := store.Problems()
	s.check(err)
	for _, p := range problems {
		trials, err := store.Trials(p.Key, p.Build)
		s.check(err)
		for _, trial := range trials {
			found[p.Key.Problem+" "+trial.Config.String()] = trial.At
		}
	}
	return found
}

func (s *server) wantTrials(count int, kept map[string]time.Time) {
	s.t.Helper()
	now := s.trials()
	if len(now) != count {
		s.t.Errorf("there are %d trials, not %d: %v", len(now), count, now)
	}
	for trial, at := range kept {
		if !now[trial].Equal(at) {
			s.t.Errorf("%s was lost, or ran again", trial)
		}
	}
}

func (s *server) files() map[string]time.Time {
	found := map[string]time.Time{}
	s.check(filepath.Walk(s.cache, func(path string, info fs.FileInfo, err error) error {
		found[path] = info.ModTime()
		return err
	}))
	return found
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for range 6000 {
		if holds() {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("it never happened that", what)
}

// A cache that has all that a start needs may be read-only or full, and the machine needs no compiler.
func TestFirstStart_ALaterOneOnlyReads(t *testing.T) {
	s := newServer(t, "good")
	unlisted := func() started {
		cmd := s.command("1m")
		cmd.Args = cmd.Args[:len(cmd.Args)-1]
		return s.run(cmd)
	}
	if result := unlisted(); result.status != 0 || result.bundle != "" {
		t.Errorf("before any listing: %+v", result)
	}
	first := s.start("1m", "is tuning 2 of 2 problems on GPU 0", "has its kernels")
	s.wantTrials(6, nil)

	held := flock.New(s.file("lock"))
	s.check(held.Lock())
	defer held.Close()
	before := s.files()
	s.env = append(s.env, "TUNA_NVRTC=/absent")
	s.startsAtOnce("1m", first)
	s.startsAtOnce("0", first)
	if result := unlisted(); result.bundle != first.bundle {
		t.Errorf("with no listing: %+v", result)
	}
	if !maps.Equal(before, s.files()) {
		t.Error("a later start wrote to the cache")
	}
}

func TestFirstStart_ALargerBudgetGoesOn(t *testing.T) {
	s := newServer(t, "good")
	predicted := s.start("0", "verifying the predicted configs of 2 problems")
	s.wantTrials(2, nil)
	s.startsAtOnce("0", predicted)

	before := s.trials()
	tuned := s.start("60", "for up to 1m0s")
	s.wantTrials(6, before)
	if tuned.bundle == predicted.bundle {
		t.Error("the tune changed nothing")
	}
	s.start("3m", "for up to 2m0s")
}

func TestFirstStart_ABudgetThatIsTooShortStillVerifiesEveryProblem(t *testing.T) {
	s := newServer(t, "good")
	s.startsAtOnce("1ns", s.start("1ns", "verifying the predicted configs of 2 problems"))
}

func TestFirstStart_EightRanksTuneOnce(t *testing.T) {
	s := newServer(t, "good")
	results := make([]started, 8)
	var ranks sync.WaitGroup
	for i := range results {
		ranks.Go(func() { results[i] = s.run(s.command("1m")) })
	}
	ranks.Wait()
	tuners := 0
	for _, result := range results {
		if result.launches > 0 {
			tuners++
		}
		if result.bundle == "" || result.bundle != results[0].bundle {
			t.Errorf("%+v", result)
		}
	}
	if tuners != 1 {
		t.Errorf("%d ranks tuned", tuners)
	}
}

func TestFirstStart_TheNextGoesOnWhenTheHolderOfTheLockDies(t *testing.T) {
	for _, victim := range []string{"the tuner", "its server"} {
		t.Run(victim, func(t *testing.T) {
			s := newServer(t, "good, hang")
			holder := s.command("10m", fakedriver.HangVariable+"=0")
			if victim == "its server" {
				holder.Path = "/bin/sh"
				holder.Args = append([]string{"sh", "-c", `"$@"; exit`, "server"}, holder.Args...)
			}
			s.check(holder.Start())
			defer func() { _ = holder.Process.Kill() }()
			eventually(t, "a trial was stored", func() bool { return len(s.trials()) > 0 })

			next := s.command("10m")
			pipe, err := next.StdoutPipe()
			s.check(err)
			s.check(next.Start())
			output := bufio.NewReader(pipe)
			if line, _ := output.ReadString('\n'); !strings.Contains(line, "is waiting for another process") {
				t.Error(line)
			}
			before := s.trials()
			s.check(holder.Process.Kill())
			_ = holder.Wait()
			rest, _ := io.ReadAll(output)
			if err := next.Wait(); err != nil || !bytes.Contains(rest, []byte(`"bundle"`)) {
				t.Fatalf("%v: %s", err, rest)
			}
			s.wantTrials(12, before)
		})
	}
}

func TestFirstStart_TheServerDoesNotMakeItsCardBusy(t *testing.T) {
	own := fakedriver.Program{Name: "python", PID: os.Getpid()}
	inContainer := fakedriver.Program{Name: "python", PID: 7}
	part := h100With(inContainer)
	part.MIG = true // where any other context counts as load
	for name, card := range map[string]fakedriver.Card{"beside another rank": h100With(own, inContainer), "MIG": part} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, "good")
			s.moveTo(card)
			s.startsAtOnce("1m", s.start("1m", "is tuning 2 of 2"))
		})
	}
}

func TestFirstStart_AnotherProgramsLoadPutsTheTuneOff(t *testing.T) {
	s := newServer(t, "good")
	s.moveTo(h100With(fakedriver.Program{Name: "python", PID: os.Getpid()}, fakedriver.Program{Name: "train", PID: 7, Percent: 90}))
	first := s.start("1m", "takes predicted configs", "train (pid 7, 90%)")
	s.wantTrials(0, nil)
	if again := s.start("1m", "will tune at a later start"); again.bundle != first.bundle || again.launches > 0 {
		t.Errorf("%+v", again)
	}
	s.moveTo(fakedriver.H100)
	s.start("1m", "is tuning 2 of 2")
	s.wantTrials(6, nil)
}

func TestFirstStart_WithAReadOnlyHome(t *testing.T) {
	s := newServer(t, "good")
	s.env = append(s.env, "TUNA_CACHE=", "XDG_CACHE_HOME=", "HOME=/proc") // to which not even root can write
	s.startsAtOnce("1m", s.start("1m", "cannot use its cache", "/proc/.cache", "tuna-cache-"))
}

func TestFirstStart_TakesWhatHoldsOfACacheThatItCannotWriteTo(t *testing.T) {
	s := newServer(t, "good")
	s.start("1m")
	s.check(os.Remove(s.file("lock")))
	s.check(os.Mkdir(s.file("lock"), 0o755)) // as on a file system that has no locks, or is read-only
	s.sizes += ", 300"
	s.startsAtOnce("1m", s.start("1m", "cannot use its cache", "is tuning 1 of 3"))
}

func TestFirstStart_TrustsNoSpareCacheThatOthersCanWriteTo(t *testing.T) {
	s := newServer(t, "good")
	s.env = append(s.env, "TUNA_CACHE=/proc/cache")
	spare := filepath.Join(s.start("0").bundle, "../../..")
	s.check(os.Chmod(spare, 0o777))
	if result := s.run(s.command("0")); result.status != 1 || !strings.Contains(result.stderr, "only this user can write to") {
		t.Errorf("%+v", result)
	}
}

func TestFirstStart_LocksAsNFSNeeds(t *testing.T) {
	s := newServer(t, "hang")
	holder := s.command("10m", fakedriver.HangVariable+"=0")
	s.check(holder.Start())
	defer func() { _, _ = holder.Process.Kill(), holder.Wait() }()
	eventually(t, "the lock was open for writing", func() bool {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", holder.Process.Pid))
		return slices.ContainsFunc(links, func(link string) bool {
			target, _ := os.Readlink(link)
			info, err := os.Lstat(link)
			return err == nil && target == s.file("lock") && info.Mode()&0o200 != 0
		})
	})
}

func TestFirstStart_ReusesWhatStillHolds(t *testing.T) {
	s := newServer(t, "good")
	first := s.start("1m")
	before := s.trials()

	s.sizes = "100, 300, 400" // another --tensor-parallel-size
	s.start("90s", "is tuning 3 of 3")
	s.sizes = "100, 200, 300, 500"
	s.start("1m", "is tuning 1 of 4", "for up to 15s")
	s.wantTrials(15, before)

	s.sizes = "100, 200"
	other := fakedriver.H100
	other.Name, other.SMs = "NVIDIA H100 PCIe", 114
	s.moveTo(other)
	s.start("1m", "is tuning 2 of 2")
	s.moveTo(fakedriver.H100)
	s.startsAtOnce("1m", first)

	s.env = append(s.env, fakedriver.DriverVariable+"=14000")
	if result := s.start("1m", "has its kernels"); result.launches > 0 {
		t.Errorf("another driver: %+v", result)
	}
	s.edit(s.driver.Manifest(), `\{i64: US\}`, "{i64: US + 1}") // a release with another kernel
	s.start("1m", "is tuning 2 of 2")
}

func TestFirstStart_MendsADamagedCache(t *testing.T) {
	s := newServer(t, "good")
	first := s.start("1m")
	before := s.trials()
	damage := func(path string) {
		data, err := os.ReadFile(path)
		s.check(err)
		data[len(data)/2] ^= 1
		s.check(os.WriteFile(path, data, 0o644))
	}
	listings, _ := filepath.Glob(s.file("*.shapes"))
	for _, path := range []string{first.bundle, s.file("index")} {
		damage(path)
		damage(listings[0])
		if mended := s.start("1m", "has its kernels"); mended.bundle != first.bundle {
			t.Errorf("%s: %+v", path, mended)
		}
		s.wantTrials(6, before)
	}

	s.check(os.Remove(first.bundle))
	s.edit(s.file("tuna.db"), `"default_us"`, `"DEFAULT_US"`) // in the problems' records, and in no trial
	s.start("1m", "found its store damaged")
	s.wantTrials(6, before)

	s.sizes += ", 300"
	s.check(os.WriteFile(s.file("tuna.db"), []byte("not a store"), 0o644))
	s.start("1m", "found its store damaged", "is tuning 3 of 3")
}

func TestFirstStart_NeverGivesAnUnverifiedKernel(t *testing.T) {
	for _, habit := range []string{"wrong", "tires", "segfault", "broken"} {
		t.Run(habit, func(t *testing.T) {
			s := newServer(t, habit)
			s.sizes = "100"
			for _, budget := range []string{"0", "1m"} {
				result := s.run(s.command(budget))
				if result.status != 1 || result.bundle != "" || !strings.HasPrefix(result.stderr, "tuna: no kernel works for layer") {
					t.Errorf("%+v", result)
				}
			}
		})
	}
}

func TestFirstStart_PassesOverAPredictedConfigThatFailsTheLongCheck(t *testing.T) {
	s := newServer(t, "tires, good")
	s.start("0")
	rows := s.want(0, []string{"export", "--db", s.file("tuna.db"), "--format", "csv", "-o", "-"})
	if strings.Contains(rows, "tires") || !strings.Contains(rows, "good") {
		t.Error(rows)
	}
}

func TestFirstStart_NamesWhatIsMissing(t *testing.T) {
	s := newServer(t, "good")
	for cause, cmd := range map[string]*exec.Cmd{
		"NVRTC":             s.command("1m", "TUNA_NVRTC=/absent"),
		"no GPU is present": s.command("1m", s.driver.Env()...),
		"like 30s, 4m or 0": s.command("soon"),
	} {
		if result := s.run(cmd); result.status == 0 || result.launches > 0 || !strings.Contains(result.stderr, cause) {
			t.Errorf("%s: %+v", cause, result)
		}
	}
}

func TestFirstStart_TriesNoConfigThatOverlapsTheCallBefore(t *testing.T) {
	s := newServer(t, "good")
	s.edit(s.driver.Manifest(), "buffers:", "  overlap: {values: [none, packed], default: '\"none\"', macro: false}\nbuffers:")
	s.start("30s")
	trials := slices.Collect(maps.Keys(s.trials()))
	if len(trials) != 6 || strings.Contains(strings.Join(trials, " "), "packed") {
		t.Errorf("it tried %q", trials)
	}
}
