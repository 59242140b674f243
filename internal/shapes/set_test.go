package shapes

import (
	"testing"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
)

func TestParseSet(t *testing.T) {
	for text, want := range map[string]string{
		"m=1,16":            "[1,16]",
		" m = [1, 16] ":     "[1,16]",
		"m=1 16":            "[1,16]",
		"m=１，１６":            "[1,16]",
		"m=1,4:16:x2,20:21": "[1,4,8,16,20,21]",
		`m="a, b=c",d`:      `["a, b=c",d]`,
		"m=[layer[0],x]":    `["layer[0]",x]`,
		"m=a=b":             `["a=b"]`,
		"m=-0.5,TRUE":       "[-0.5,true]",
	} {
		set, err := ParseSet(text)
		check(t, err)
		if got := rules.Spell(set.Values()); set.Name != "m" || got != want {
			t.Errorf("%s: got %s=%s, want m=%s", text, set.Name, got, want)
		}
	}
	for text, want := range map[string]string{
		"m":       "expected NAME=VALUE",
		"m=[]":    "m has no value",
		"m=1,n=2": "give each key its own --set",
		"m=8:1":   "never gets from 8 to 1",
	} {
		_, err := ParseSet(text)
		wantMistake(t, err, want)
	}
}

func TestSetMatches(t *testing.T) {
	for _, c := range []struct {
		text  string
		value any
		want  bool
	}{
		{"m=1:64", int64(16), true},
		{"m=1:8", int64(16), false},
		{"format=NF4", "nf4", true},
		{"zeros=yes", true, true},
		{"name=ｑｋｖ", "ｑｋｖ", true},
		{"table=[0,1.5]", []any{0.0, 1.5}, true},
		{"table=0,1.5", []any{0.0, 1.5}, true},
		{"table=1.5,0", []any{0.0, 1.5}, false},
	} {
		set, err := ParseSet(c.text)
		check(t, err)
		if set.Matches(c.value) != c.want {
			t.Errorf("%s matches %v: want %v", c.text, c.value, c.want)
		}
	}
}

func TestSetRequiresOnlyWhatIsWrittenOut(t *testing.T) {
	kernel := &rules.Rules{Attributes: []rules.Attribute{{Name: "table", Length: 2}}}
	for text, want := range map[string]string{"k=32,100:200": "[32]", "table=0,1": "[[0,1]]"} {
		set, err := ParseSet(text)
		check(t, err)
		if got := rules.Spell(set.Required(kernel)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
