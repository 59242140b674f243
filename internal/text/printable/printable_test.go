package printable

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
)

const hostile = "a\x1b[2J\a\r\u009b\u202e\x7fµ\nb"

func TestSprintf(t *testing.T) {
	got := Sprintf("%s|%v|%s|%v|%d\n", hostile, errors.New("x\x1b\ny"), Lines("1\n\t2\b"), time.Second, 7)
	if want := "a [2J     µ b|x \ny|1\n\t2 |1s|7\n"; got != want {
		t.Errorf("%q, not %q", got, want)
	}
}

func TestErrorf_KeepsTheLinesOfALogButNotOfAName(t *testing.T) {
	log := errors.New("1\n2")
	err := Errorf("%s, %q: %w\n%s", "a\nb", "a\nb", log, Lines("3\n4"))
	if want := "a b, \"a\\nb\": 1\n2\n3\n4"; err.Error() != want || !errors.Is(err, log) {
		t.Errorf("%q, not %q wrapping the log", err, want)
	}
}

func TestWriter_TakesACharacterInPieces(t *testing.T) {
	var out strings.Builder
	w := Writer(&out)
	for _, b := range []byte(hostile + "\x9b.") {
		if _, err := w.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	if want := "a [2J     µ\nb\ufffd."; out.String() != want {
		t.Errorf("%q, not %q", out.String(), want)
	}
}

func TestJSON_KeepsTheValue(t *testing.T) {
	encoded, _ := json.Marshal(hostile)
	safe := JSON(string(encoded))
	var back string
	if err := json.Unmarshal([]byte(safe), &back); err != nil || back != hostile || Line(safe) != safe {
		t.Errorf("%q gave %q, with error %v", safe, back, err)
	}
}
