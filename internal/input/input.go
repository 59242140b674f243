// Package input reads users' files and describes their mistakes.
package input

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// Errorf returns an error that is the fault of the command line or of a file it names.
func Errorf(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// IsMistake reports whether err wraps one from Errorf.
func IsMistake(err error) bool { return errors.As(err, &mistake{}) }

// Text reads at most limit bytes of text. A byte order mark is obeyed and dropped.
func Text(r io.Reader, name string, limit int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), limit+1))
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

// Hint follows the news that word is unknown: it names the likely choice, or else all of them.
func Hint(word string, choices []string) string {
	best, least := "", 2+len(word)/4
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice))
		if distance == 2 && slices.Equal(letters(word), letters(choice)) {
			distance = 1 // two letters swapped are one slip
		}
		cutShort := best != "" && distance == least && strings.HasPrefix(choice, word) && !strings.HasPrefix(best, word)
		if (distance < least || cutShort) && distance < max(len(word), len(choice)) {
			best, least = choice, distance
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(choices) == 0:
		return "there are none"
	}
	return "the choices are " + strings.Join(choices, ", ")
}

func letters(word string) []rune { return slices.Sorted(slices.Values([]rune(strings.ToLower(word)))) }
