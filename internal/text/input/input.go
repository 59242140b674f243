// Package input reads users' files and describes their mistakes.
package input

import (
	"errors"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// Errorf returns an error that is the fault of the command line or of a file it names.
func Errorf(format string, args ...any) error {
	return mistake{error: printable.Errorf(format, args...)}
}

// IsMistake reports whether err wraps one from Errorf.
func IsMistake(err error) bool { return errors.As(err, &mistake{}) }

// Text reads at most limit bytes of text. A byte order mark is obeyed and dropped.
func Text(r io.Reader, name string, limit int64) ([]byte, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, limit+1))
	if err != nil {
		return text, Errorf("%s: %w", name, err)
	}
	if int64(len(text)) > limit {
		return nil, Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	}
	return text, nil
}

// ReadFile is Text for a file.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, Errorf("%w", err)
	}
	defer f.Close()
	return Text(f, path, limit)
}
