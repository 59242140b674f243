package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/internal/gpu/fakedriver"
)

// write puts a file in the machine's folder.
func (m *fakeMachine) write(name, text string) {
	m.t.Helper()
	path := filepath.Join(m.folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		m.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		m.t.Fatal(err)
	}
}

// scripted returns a file of the scripted kernel.
func (m *fakeMachine) scripted(name string) string {
	m.t.Helper()
	text, err := os.ReadFile(filepath.Join(filepath.Dir(m.kernel[1]), name))
	if err != nil {
		m.t.Fatal(err)
	}
	return string(text)
}

func (m *fakeMachine) manifest() string { return m.scripted(filepath.Base(m.kernel[1])) }

func TestAShortTuneNeverShipsAConfigThatIsSometimesWrong(t *testing.T) {
	m := newFakeMachine(t, fakedriver.H100)
	m.kernel = []string{"--shapes", m.kernel[1], "--set", "HABIT=good,rare", "--set", "US=100"}
	m.want(0, m.on("tune", "--time", "1m"), "HABIT=good")
	m.want(0, []string{"export", "-o", "-"}, `"HABIT":"good"`)
}

func TestAStoreMovesWithItsProject(t *testing.T) {
	m := newFakeMachine(t, fakedriver.H100)
	m.write("v1/kernel.yaml", m.manifest())
	m.write("v1/scripted.cu", m.scripted("scripted.cu"))
	m.want(0, strings.Fields("tune --db v1/tuna.db --shapes v1/kernel.yaml --set HABIT=good --set US=100"))
	for _, copy := range []string{"edited", "same"} {
		if err := os.CopyFS(filepath.Join(m.folder, copy), os.DirFS(filepath.Join(m.folder, "v1"))); err != nil {
			t.Fatal(err)
		}
	}
	m.write("edited/scripted.cu", m.scripted("scripted.cu")+"struct added;\n")
	m.want(1, strings.Fields("export --format bundle --db edited/tuna.db"), "is stale")
	m.want(1, strings.Fields("export --format bundle --db v1/tuna.db --shapes edited/kernel.yaml"), "is stale")

	m.want(0, strings.Fields("merge --db elsewhere.db v1/tuna.db"))
	m.want(0, strings.Fields("export --format bundle --db elsewhere.db"), "stale: 0")
	if err := os.RemoveAll(filepath.Join(m.folder, "v1")); err != nil {
		t.Fatal(err)
	}
	m.want(0, strings.Fields("export --format bundle --db same/tuna.db"), "stale: 0")
	m.want(0, strings.Fields("verify --db same/tuna.db"))
}

func TestARestrictionOfAParameterIsHonouredOrRefused(t *testing.T) {
	m := newFakeMachine(t, fakedriver.H100)
	m.kernel = []string{"--shapes", m.kernel[1], "--set", "HABIT=good"}
	m.want(0, m.on("tune", "--set", "US=10,100"))
	for _, command := range []string{"export", "status", "report"} {
		m.want(2, m.on(command, "--set", "US=100"), "has US=10, which --set rules out")
		m.want(0, m.on(command, "--set", "US=10,100"))
	}
	m.want(0, []string{"report", "-o", "-"}, `"within":"HABIT=good US=10,100"`)
}

func TestWithNoReferenceAWrongDefaultDoesNotWin(t *testing.T) {
	m := newFakeMachine(t, fakedriver.H100)
	before, rest, _ := strings.Cut(m.manifest(), "\nreference:")
	_, after, _ := strings.Cut(rest, "\n\n")
	m.write("scripted.cu", m.scripted("scripted.cu"))
	m.write("right.yaml", before+"\n"+after)
	m.write("wrong.yaml", strings.Replace(before, `default: '"good"'`, `default: '"off_by_one"'`, 1)+"\n"+after)

	tune := strings.Fields("tune --strategy exhaustive --set US=10,100 --set HABIT=good,off_by_one --shapes wrong.yaml")
	m.want(1, tune, "agree with each other and not with the default config", "give the kernel a reference")
	m.want(1, []string{"export"}, "no winners")
	m.want(1, []string{"verify", "--shapes", "wrong.yaml", "--config", "HABIT=good"}, "against the default config's output")

	// One config that differs is no consensus, and a better default gives the others another try.
	m.want(0, strings.Fields("tune --db other.db --set US=100 --set HABIT=good,off_by_one --shapes right.yaml"), "HABIT=good")
	m.want(0, strings.Fields("tune --set US=10,100 --set HABIT=good --shapes right.yaml"), "HABIT=good US=10\n")
}

func TestLookupIsForTheCardThatIsPresent(t *testing.T) {
	a6000 := fakedriver.H100
	a6000.Name, a6000.Arch = "NVIDIA RTX A6000", 86
	m := newFakeMachine(t, a6000)
	shipped, _ := filepath.Abs("../../param_map.json")
	m.want(0, []string{"merge", shipped})
	m.want(0, strings.Fields("export --gpu h100"))
	m.want(0, strings.Fields("lookup --kernel gemm m=2048 n=8192 k=8192"), `"match": "default"`, "RTX A6000", `"variant": "mma"`)
}

func TestABundleWithOtherWinnersIsNotReplaced(t *testing.T) {
	m := newFakeMachine(t, fakedriver.H100)
	m.want(0, m.on("tune", "--set", "n=1000,2000", "--set", "in_place=false,true"))
	m.want(0, m.on("tune", "--db", "small.db"))
	m.want(0, strings.Fields("export --format bundle"))
	m.want(0, strings.Fields("export --format bundle"))
	m.want(2, strings.Fields("export --format bundle --db small.db"), "the store lacks 3 of its 4 winners", "--force")
	m.want(0, strings.Fields("export --format bundle --db small.db --force"))
}
