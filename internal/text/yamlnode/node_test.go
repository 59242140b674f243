package yamlnode

import (
	"fmt"
	"strings"
	"testing"
)

func TestMergeKeysAndPhrases(t *testing.T) {
	root, err := Parse("f", []byte("x-a: &a {p: 1, q: 2}\nb: {<<: [*a, {p: 3, r: [max(1, min(2, 3)), '(', 4]}], q: 5}"))
	if err != nil {
		t.Fatal(err)
	}
	top, _ := root.Record("b")
	fields, _ := top["b"].Fields()
	var got []string
	for _, f := range fields {
		for _, n := range f.Value.Phrases() {
			text, _ := n.Text()
			got = append(got, fmt.Sprint(f.Name, "=", text, "@", n.Where(0)))
		}
	}
	if want := "[q=5@f:2:58 p=1@f:1:13 r=max(1, min(2, 3))@f:2:25 r=(@f:2:44 r=4@f:2:49]"; fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestParseRefuses(t *testing.T) {
	doubling := "a0: &a0 [1, 1]\n"
	for i := range 30 {
		doubling += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for text, want := range map[string]string{
		doubling: "f:1: the file nests too deeply, or its anchors", "a: &a [*a]": "f:1: the file nests",
		strings.Repeat("[", 99) + strings.Repeat("]", 99): "f:1: the file nests",
		"a: 1\nb: c: d": "f:2: not valid", "a: 1\nb: [1, 2\nc: 3": "f:2: not valid", "a: 1\nb: 'c\n": "f:2: not valid",
		"a: \x00": "f:1: not valid", "a:\n    b:\n\tc: 1": "f:3: YAML is indented",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

func TestSpacingDoesNotMatter(t *testing.T) {
	want, _ := Parse("f", []byte("a:\n  - b: 1\n    c: 2\n"))
	for _, text := range []string{
		"a:\n\t- b: 1\n\t  c: 2\n", "a:\r\n\t-\tb: 1\r\n\t\tc: 2\r\n", "a:\r\t-\tb: 1\r\t\tc: 2\r", "a:\n  - b: 1\n\tc: 2\n",
		"a:\n  - b:\u202f1\u200b\n    \ufeffc: 2\n",
	} {
		if got, err := Parse("f", []byte(text)); err != nil || !alike(got.y, want.y) {
			t.Errorf("%q reads differently: %v", text, err)
		}
	}
}

func TestEncodings(t *testing.T) {
	want, _ := Parse("f", []byte("a: é"))
	for _, text := range []string{"a: é # caf\xe9", "\xff\xfea\x00:\x00 \x00\xe9\x00", "\ufeff{\t\"a\": \"\\u00e9\"}"} {
		if got, err := Parse("f", []byte(text)); err != nil || !alike(got.y, want.y) {
			t.Errorf("%q reads differently: %v", text, err)
		}
	}
	if _, err := Parse("f", []byte("a: caf\xe9")); err == nil || !strings.HasPrefix(err.Error(), "f:1:4: this is not UTF-8") {
		t.Errorf("a stray byte in a value gave %v", err)
	}
}

func TestJSONHasThePlacesThatYAMLGives(t *testing.T) {
	const text = " {\"é\": [1, null,\n  {\"b\": \"c\"}], \"d\": true}"
	var places func(n Node) []string
	places = func(n Node) []string {
		list := []string{fmt.Sprint(n.Where(0), n.Absent())}
		for _, y := range n.y.Content {
			list = append(list, places(n.child(y))...)
		}
		return list
	}
	asJSON, _ := Parse("f", []byte(text))
	asYAML, _ := Parse("f", []byte(text+" # which JSON cannot have"))
	if got, want := fmt.Sprint(places(asJSON)), fmt.Sprint(places(asYAML)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
