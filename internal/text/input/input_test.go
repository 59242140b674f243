package input

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for _, saved := range []string{"é", "\ufeffé", "\xff\xfe\xe9\x00", "\xfe\xff\x00\xe9"} {
		if text, err := Text(strings.NewReader(saved), "f", 2); string(text) != "é" || err != nil {
			t.Errorf("%q gave %q, %v", saved, text, err)
		}
	}
	if _, err := Text(strings.NewReader("abc"), "f", 2); !IsMistake(err) {
		t.Errorf("text past the limit gave %v", err)
	}
	if _, err := ReadFile(t.TempDir()+"/gone", 1); !IsMistake(fmt.Errorf("%w", err)) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestHint(t *testing.T) {
	const all = "the choices are m, name, format"
	for word, want := range map[string]string{"M": `did you mean "m"?`, "naem": `did you mean "name"?`,
		"formats": `did you mean "format"?`, "x": all, "batch": all, "": all} {
		if got := Hint(word, []string{"m", "name", "format"}); got != want {
			t.Errorf("%q: got %s, want %s", word, got, want)
		}
	}
}
