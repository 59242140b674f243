package kernels

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/plan"
	"github.com/tuna-autotuner/tuna/internal/yamlnode"
)

const maxSourceBytes = 16 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

var includePattern = regexp.MustCompile(`(?m)^([ \t]*#[ \t]*include[ \t]*)(["<])([^">\n]+)[">]`)

// source reads the file that n names, and every header of the user's that it includes. Files go by
// their path from the manifest, and #include lines are rewritten to match, since NVRTC has no
// folders. Headers that are not found are left to the toolkit.
func (l *loader) source(n yamlnode.Node) *plan.Source {
	file := l.beside(n)
	if l.sources[file] != nil {
		return l.sources[file]
	}
	s := &plan.Source{Files: map[string]string{}}
	var err error
	if s.Name, err = l.gather(s, file); err != nil {
		l.fail(n, "%w", err)
	}
	sum, words := sha256.New(), map[string]bool{}
	l.k.words[s] = words
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		for word := range strings.FieldsFuncSeq(s.Files[name], endsIdentifier) {
			words[word] = true
		}
		fmt.Fprintf(sum, "%q %d %s", name, len(s.Files[name]), s.Files[name])
	}
	s.Hash, l.sources[file] = hex.EncodeToString(sum.Sum(nil)), s
	return s
}

func endsIdentifier(r rune) bool { return r != '_' && !unicode.In(r, unicode.L, unicode.N, unicode.M) }

func (l *loader) gather(s *plan.Source, file string) (string, error) {
	// A file has one name, and so a kernel one hash, however the manifest's path was spelt.
	root, _ := filepath.Abs(l.root)
	whole, _ := filepath.Abs(file)
	name, err := filepath.Rel(root, whole)
	if err != nil {
		return "", err
	}
	if _, seen := s.Files[name]; seen {
		return name, nil
	}
	text, err := l.read(file, maxSourceBytes)
	if err != nil {
		return "", err
	}
	s.Files[name] = ""
	s.Files[name] = includePattern.ReplaceAllStringFunc(lineEnds.Replace(string(text)), func(line string) string {
		match, folders := includePattern.FindStringSubmatch(line), l.includes
		if filepath.IsAbs(match[3]) {
			folders = []string{"/"}
		} else if match[2] == `"` {
			folders = append([]string{filepath.Dir(file)}, folders...)
		}
		for _, folder := range folders {
			header, problem := l.gather(s, filepath.Join(folder, match[3]))
			if problem == nil {
				return match[1] + `"` + header + `"`
			} else if !errors.Is(problem, fs.ErrNotExist) && !errors.Is(problem, syscall.EISDIR) && !errors.Is(problem, syscall.ENOTDIR) {
				err = problem
			}
		}
		return line
	})
	return name, err
}

// hash covers the sources, options, buffers and launches, with definitions written out. Parameters'
// values, defaults and constraints are left out, so that changing the space keeps every trial.
func (k *Kernel) hash() string {
	sum, scope := sha256.New(), &expr.Scope{Definitions: k.Rules.Let}
	write := func(label any, formulas ...formula) {
		fmt.Fprintf(sum, "%q", fmt.Sprint(label))
		for _, f := range formulas {
			if f.Expr != nil {
				fmt.Fprint(sum, scope.Fold(f.Expr))
			}
			fmt.Fprintln(sum)
		}
	}
	write(k.options, k.tolerance)
	// A problem's key leaves these out, so another default would change what old keys mean.
	for _, a := range k.Rules.Attributes {
		if !a.Shown && a.Length == 0 {
			write([]any{a.Name, a.Values[a.Default]})
		}
	}
	for _, d := range k.defines {
		write(d.macro, d.value)
	}
	for _, b := range k.buffers {
		write([]any{b.name, b.role, b.expect, b.fill, b.cold}, b.when, b.kind, b.shape, b.span, b.values)
		if b.file.Expr != nil {
			hashFile(sum, b.file)
		}
	}
	for _, phase := range [][]launch{k.draw, k.prepare, k.reference, k.launches} {
		write(len(phase))
		for _, l := range phase {
			write([]any{l.source.Hash, l.entry, l.suffix, l.constants}, append([]formula{l.when, l.grid, l.block, l.cluster, l.shared}, l.template...)...)
			for _, a := range l.args {
				write(a.scalar+a.mapped, a.value, a.shape, a.box, a.swizzle)
			}
		}
	}
	return hex.EncodeToString(sum.Sum(nil))[:16]
}

// hashFile adds a data file's bytes. One that cannot be read is reported when it is needed.
func hashFile(sum io.Writer, file formula) {
	path, _ := file.Value()
	if f, err := os.Open(path.(string)); err == nil {
		defer f.Close()
		_, _ = io.Copy(sum, f)
	}
}
