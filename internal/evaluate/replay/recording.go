package replay

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/manifest"
	"github.com/tuna-autotuner/tuna/internal/spec/gpus"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
	"github.com/tuna-autotuner/tuna/search"
)

// Recording is the trials of one problem on one kind of card.
type Recording struct {
	Path     string
	CutShort bool // the file ends early, and the results before that are used
	Name     string
	Count    int64
	Kernel   string
	GPU      gpus.Spec
	Problem  rules.Values
	Only     map[string][]any // parameters restricted to some of their values

	instance *manifest.Instance // if the recording is of a built-in kernel
	whole    *search.Space      // with no rules: it only locates configs
	rows     []row              // sorted by point
	hash     string
	cublasUS float64 // 0 if it was not recorded
}

func (r *Recording) key() parammap.Key { return parammap.NewKey(r.GPU, r.Kernel, r.Problem, true) }

// outcomeOf returns what was recorded of a config, and whether anything was.
func (r *Recording) outcomeOf(config rules.Values) (outcome, bool) {
	point, exact := r.whole.Locate(config)
	i, recorded := slices.BinarySearchFunc(r.rows, point, func(r row, p search.Point) int { return slices.Compare(r.point, p) })
	if !exact || !recorded {
		return outcome{}, false
	}
	return r.rows[i].outcome, true
}

// finish takes the results that were read, and fills in what the file did not say.
func (r *Recording) finish(results *table) (err error) {
	if results == nil || len(results.rows) == 0 {
		return errors.New("it holds no results")
	}
	results.sortValues()
	r.hash = hashOf(results)
	r.whole = search.NewSpace(results.params, nil)
	r.rows = results.sortedRows()

	for _, name := range []*string{&r.Kernel, &r.Name, &r.GPU.Name} {
		*name, err = results.budget.keepWord(*name)
		if err != nil {
			return err
		}
	}
	r.Kernel = cmp.Or(r.Kernel, stem(r.Path))
	r.Name = cmp.Or(r.Name, stem(r.Path))
	r.Count = max(r.Count, 1)
	r.GPU = completeGPU(r.GPU)
	r.bindBuiltin()
	return nil
}

// hashOf identifies a table's configs and times. Stores hold it as their trials' build, so it must not change.
func hashOf(results *table) string {
	hash := sha256.New()
	fmt.Fprint(hash, results.params)
	for _, r := range results.rows {
		hash.Write(binary.BigEndian.AppendUint64([]byte(r.point.Key()), math.Float64bits(r.us)))
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// stem is a file's name without the endings that name its format.
func stem(path string) string {
	name := filepath.Base(path)
	for _, ending := range []string{".gz", ".json", ".t4", ".cache"} {
		if cut := len(name) - len(ending); cut > 0 && strings.EqualFold(name[cut:], ending) {
			name = name[:cut]
		}
	}
	return name
}

// completeGPU adds what tuna knows of a card to what a file says of it.
func completeGPU(gpu gpus.Spec) gpus.Spec {
	gpu.Name = cmp.Or(gpu.Name, "unknown")
	for _, known := range gpus.Known {
		if known.Name == gpu.Name && (gpu.SMs == 0 || gpu.SMs == known.SMs) {
			gpu = known.Spec
		} else if known.Arch == gpu.Arch {
			gpu.MaxShared = known.MaxShared // a kernel's default config may depend on it
		}
	}
	return gpu
}

// builtins loads each built-in kernel once, however many recordings a folder has of it.
var builtins = sync.OnceValue(func() map[string]*manifest.Kernel {
	all := map[string]*manifest.Kernel{}
	for _, name := range kernels.Builtins() {
		all[name], _ = kernels.Load(name)
	}
	return all
})

// bindBuiltin ties the recording to the built-in kernel of its name, which gives it a default config
// and rules for lookups. One whose parameters or problem do not fit is of some other kernel, and is left alone.
func (r *Recording) bindBuiltin() {
	if !slices.Contains(kernels.Builtins(), r.Kernel) {
		return
	}
	kernel := builtins()[r.Kernel]
	if kernel == nil || !r.hasParams(kernel) {
		return
	}
	problem, err := kernel.Rules.Problem(r.Problem)
	if err != nil {
		return
	}
	if instance, err := kernel.Bind(problem, r.GPU); err == nil {
		r.Problem = problem
		r.instance = instance
	}
}

// predates reports whether the recording was made before its kernel had a parameter.
func (r *Recording) predates(kernel *manifest.Kernel, name string) bool {
	isRecorded := slices.ContainsFunc(r.whole.Params, func(p search.Param) bool { return p.Name == name })
	return !isRecorded && kernel.MayLack(name)
}

// hasParams reports whether the recording's parameters are a kernel's, in any order, less those that it predates.
func (r *Recording) hasParams(kernel *manifest.Kernel) bool {
	isLater := func(name string) bool { return r.predates(kernel, name) }
	sorted := slices.DeleteFunc(slices.Sorted(slices.Values(kernel.Rules.ParameterNames())), isLater)
	return slices.EqualFunc(r.whole.Params, sorted, func(p search.Param, name string) bool { return p.Name == name })
}
