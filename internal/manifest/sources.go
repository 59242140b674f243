package manifest

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/tuna-autotuner/tuna/internal/manifest/fingerprint"
	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

const maxSourceBytes = 16 << 20

// includePattern captures the directive, the opening quote or bracket, and the header's path.
var includePattern = regexp.MustCompile(`(?m)^([ \t]*#[ \t]*include[ \t]*)(["<])([^">\n]+)[">]`)

// source reads the file that n names, and every header of the user's that it includes.
func (l *loader) source(n yamlnode.Node) *plan.Source { return l.sourceAt(l.path(n), n) }

func (l *loader) sourceAt(file string, n yamlnode.Node) *plan.Source {
	if s := l.sources[file]; s != nil {
		return s
	}
	s := &plan.Source{Files: map[string]string{}}
	name, err := l.addFile(s, file)
	if err != nil {
		l.fail(n, "%w", err)
	}
	s.Name = name
	s.Hash = fingerprint.OfText(s)
	l.kernel.code[s] = fingerprint.OfCode(s)
	l.sources[file] = s
	return s
}

// addFile adds a file and its headers to a source, and returns the file's name there. NVRTC has no
// folders, so #include lines are rewritten to those names. Headers that are not found are left to
// the toolkit.
func (l *loader) addFile(s *plan.Source, file string) (string, error) {
	name, err := l.sourceName(file)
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
	s.Files[name] = "" // seen from now on, since headers may include each other
	s.Files[name] = includePattern.ReplaceAllStringFunc(fingerprint.UnixLines(string(text)), func(line string) string {
		rewritten, headerErr := l.addHeader(s, file, line)
		err = cmp.Or(err, headerErr)
		return rewritten
	})
	return name, err
}

// sourceName is a file's path from the manifest. So a file has one name, and a kernel one hash,
// however the manifest's own path was spelt.
func (l *loader) sourceName(file string) (string, error) {
	folder, _ := filepath.Abs(l.folder)
	absolute, _ := filepath.Abs(file)
	return filepath.Rel(folder, absolute)
}

// addHeader adds the header of an #include line in file, and returns the line as it must now read.
func (l *loader) addHeader(s *plan.Source, file, line string) (string, error) {
	match := includePattern.FindStringSubmatch(line)
	directive, opening, path := match[1], match[2], match[3]
	folders := l.includes
	if filepath.IsAbs(path) {
		folders = []string{"/"}
	} else if opening == `"` {
		folders = append([]string{filepath.Dir(file)}, folders...)
	}
	for _, folder := range folders {
		name, err := l.addFile(s, filepath.Join(folder, path))
		if !isNotAFile(err) {
			return directive + `"` + name + `"`, err
		}
	}
	return line, nil
}

func isNotAFile(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.ENOTDIR)
}
