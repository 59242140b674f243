package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
)

// builtinTextHashes gives, for a built-in kernel's Hash, the hash of its exact text in the first
// release. Comments have been added since, so the text that gave it is gone. An entry stops
// counting by itself when the kernel's code changes.
var builtinTextHashes = map[string]string{
	"5eb375fe9863a6f2": "75da39a2d1cce02a", // mlp
}

// Hashes lists every hash under which results of this very code may be stored: Hash, and then
// those of release 0.1.0, which hashed the sources' exact text.
func (k *Kernel) Hashes() []string {
	hashes := []string{k.Hash, k.textHash}
	if released, ok := builtinTextHashes[k.Hash]; ok {
		hashes = append(hashes, released)
	}
	return slices.Compact(hashes)
}

// HasHash reports whether results stored under a hash are of this very code, and so not stale.
func (k *Kernel) HasHash(hash string) bool { return slices.Contains(k.Hashes(), hash) }

// hash covers the sources, options, buffers and launches, with definitions written out. Parameters'
// values, defaults and constraints are left out, so that changing the space keeps every trial.
func (k *Kernel) hash(ofSource func(*plan.Source) string) string {
	if recorded := k.Recorded(); recorded != nil {
		return recorded.Source
	}
	h := hasher{sum: sha256.New(), definitions: &expr.Scope{Definitions: k.Rules.Let}}
	h.add(k.options, k.tolerance)
	if k.Python != nil {
		h.add(k.Python.hash())
	}
	if k.nvcc {
		h.add("nvcc")
	}
	for _, name := range k.changeAnswer {
		h.add("the answer follows " + name)
	}
	// A problem's key leaves these out, so another default would change what old keys mean.
	for _, a := range k.Rules.Attributes {
		if !a.Shown && a.Length == 0 {
			h.add([]any{a.Name, a.Values[a.Default]})
		}
	}
	for _, d := range k.defines {
		h.add(d.macro, d.value)
	}
	for _, b := range k.buffers {
		h.addBuffer(b)
	}
	for _, phase := range [][]launch{k.draw, k.prepare, k.reference, k.launches} {
		h.add(len(phase))
		for _, l := range phase {
			h.addLaunch(l, ofSource(l.source))
		}
	}
	return hex.EncodeToString(h.sum.Sum(nil))[:16]
}

// hasher writes a kernel's parts into a sum. Stores hold the result, so any change in what it writes
// makes every winner stale.
type hasher struct {
	sum         hash.Hash
	definitions *expr.Scope
}

func (h hasher) add(label any, formulas ...formula) {
	fmt.Fprintf(h.sum, "%q", fmt.Sprint(label))
	for _, f := range formulas {
		if !f.absent() {
			fmt.Fprint(h.sum, h.definitions.Fold(f.Expr))
		}
		fmt.Fprintln(h.sum)
	}
}

func (h hasher) addBuffer(b buffer) {
	h.add([]any{b.name, b.role, b.expect, b.fill, b.cold}, b.when, b.elementType, b.shape, b.span, b.values)
	if !b.file.absent() {
		h.addFile(b.file)
	}
	if !b.tolerance.absent() { // so that a manifest without one keeps its released hash
		h.add("tolerance", b.tolerance)
	}
}

func (h hasher) addLaunch(l launch, sourceHash string) {
	formulas := append([]formula{l.when, l.grid, l.block, l.cluster, l.shared}, l.template...)
	h.add([]any{sourceHash, l.entry, l.suffix, l.constants}, formulas...)
	if !l.overlap.absent() {
		h.add("overlap", l.overlap)
	}
	if !l.overlapCalls.absent() {
		h.add("overlap_calls", l.overlapCalls)
	}
	for _, a := range l.args {
		h.addArgument(a)
	}
}

func (h hasher) addArgument(a argument) {
	h.add(a.scalarType+a.mapType, a.value, a.shape, a.box, a.swizzle)
	if !a.strides.absent() {
		h.add("strides", a.strides)
	}
	if s := a.structure; s != nil {
		h.add([]any{"struct", s.size, len(s.members)})
		for _, m := range s.members {
			h.add(m.offset)
			h.addArgument(m.value)
		}
	}
}

// addFile adds a data file's bytes. One that cannot be read is reported when it is needed.
func (h hasher) addFile(file formula) {
	path, _ := file.Value()
	f, err := os.Open(path.(string))
	if err != nil {
		return
	}
	defer f.Close()
	_, _ = io.Copy(h.sum, f)
}
