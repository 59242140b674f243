package manifest

import (
	"path/filepath"
	"time"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

// Recorded is what a capture's manifest says of a Triton kernel that a program has launched. The
// kernel and its arguments lie beside the manifest.
type Recorded struct {
	Folder      string
	Source      string // the kernel's fingerprint, which the program works out again to know a stale winner
	Interpreter string // the program's Python
	choices     map[string]string
}

// HasAutotuner reports whether the kernel's author has listed configs. Pruning leaves just those.
func (r *Recorded) HasAutotuner() bool { return len(r.choices) > 0 }

// Choice is the same text for the problems to which Triton's autotuner would give one config.
func (r *Recorded) Choice(problem rules.Values) string { return r.choices[problem.String()] }

// Recorded returns nil for a kernel that is not from a capture.
func (k *Kernel) Recorded() *Recorded {
	if k.Python == nil {
		return nil
	}
	return k.Python.Recorded
}

func (l *loader) readRecordedManifest(doc document) {
	l.refuseKeys(doc, cudaKeys+" python", "has no meaning beside recorded")
	fields := l.record(doc.values["recorded"], "source* python* choices")
	k := l.kernel
	recorded := &Recorded{
		Folder:      filepath.Dir(k.Origin),
		Source:      l.text(fields["source"]),
		Interpreter: l.text(fields["python"]),
		choices:     map[string]string{},
	}
	for _, f := range l.fields(fields["choices"]) {
		recorded.choices[f.Name] = l.text(f.Value)
	}
	k.Name = l.text(doc.values["name"])
	k.Layout = 1
	k.Python = &PythonSource{Recorded: recorded, Writes: []string{"outputs", "scratch"}, Timeout: defaultTimeoutSeconds * time.Second}
	l.readNames(doc)
	l.readRules(doc)
}
