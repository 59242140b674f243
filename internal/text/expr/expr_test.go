package expr

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// python holds expressions, with what Python makes of them where a is 6 and b is -4.
var python = map[string]string{
	"1 + 2 * 3": "7", "(1 + 2) * 3": "9", "7 - 2 - 1": "4", "a / 4": "1.5", "a / 3": "2.0", "a // b": "-2", "a % b": "-2",
	"b % a":    "2",
	"7.5 // 2": "3.0", "1 // 0.1": "9.0", "-7.5 % 2": "0.5", "32 % (a / 4)": "0.5",
	"2 ** 3 ** 2": "512", "-2 ** 2": "-4", "b ** 2": "16", "2 ** -1": "0.5", "2 * -a ** 2": "-72", "2 ** -1 * 4": "2.0",
	"0 ** 0": "1", "--a": "6", "+a": "6",
	"1 << 2 + 1": "8", "b >> 1": "-2", "a & 3 == 2": "true", "1 | a ^ 3 & 2": "5",
	"1 < a <= 6": "true", "1 < a < 3": "false", "3 > 2 > 1 == 1": "true", "(3 > 2) > 1": "false", "1 == 1.0 == True": "true",
	"'a' < 'b'": "true", "'1' == 1": "false",
	"not a == 5": "true", "not a or b": "-4", "0 or a": "6", "a and 0 or b": "-4", "a or 1 // 0": "6", "[] or ''": `""`,
	"True + True":                       "2",
	"a if b > 0 else 1 if a > 9 else 2": "2", "(1 if a else 2) * 5": "5", "1 if a else 1 // 0": "1",
	"a in [1, 6.0]": "true", "a not in (1, 6)": "false", "not a in [1]": "true", "'f4' in 'nf4'": "true", `"x" + 'y'`: `"xy"`,
	"[1, 2] + list(range(8, 24 + 1, 8))": "[1,2,8,16,24]", "range(3, 0, -1)": "[3,2,1]", "range(b)": "[]", "[1, a][-1]": "6",
	"(a,)": "[6]", "[0] * 3": "[0,0,0]",
	"[32 * j for j in range(1, 5) if j != 2]": "[32,96,128]", "[a for a in range(a) if a > 4] + [a]": "[5,6]",
	"[[i * j for i in range(j)] for j in [1, 2]]": "[[0],[0,2]]",
	"sum(i for i in range(a))":                    "15", "all(a % d == 0 for d in [2, 3])": "true", "any([0, ''])": "false", "len([a, b])": "2",
	"max(a, 2.5)": "6", "min([a, b])": "-4", "abs(b)": "4", "abs(-2**62 - 1)": "4611686018427387905", "int(-2.7)": "-2",
	"ceil(2.1)": "3", "floor(-2.1)": "-3",
	"ceil_div(a, 4)": "2", "0x10 + 0b11 + 1_000": "1019", "1e3": "1000.0", ".5": "0.5", " a\n+\t1 ": "7",
}

func values() map[string]any { return map[string]any{"a": int64(6), "b": int64(-4)} }

func parse(t *testing.T, text string) *Expr {
	t.Helper()
	e, err := Parse(text)
	if err != nil {
		t.Fatalf("%.80s: %v", text, err)
	}
	return e
}

func TestValuesArePythons(t *testing.T) {
	for text, want := range python {
		if v, err := (&Scope{Values: values()}).Eval(parse(t, text)); err != nil || Literal(v) != want {
			t.Errorf("%s = %s (%v), want %s", text, Literal(v), err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"1 +": "column 4: the expression ends too soon", "(1": `column 3: expected ")"`, "a b": `column 3: unexpected "b"`,
		"é = 1": "column 3: unexpected",
		"a.b":   `column 2: unexpected "."`, "__import__('os')": "column 1: unknown function", "lambda: 1": "column 7",
		"'a": "column 1", "1e999": "not a number in range",
		"1 if a": `expected "else"`, "[1 for 2 in a]": "column 8", "c + 1": "c has no value",
		"a % 0": "division by zero", "0 ** -1": "division by zero", "'a' * 1.5": "cannot apply *", "[1][1]": "has no element 1",
		"max([])":        "cannot apply max",
		"range(1, 2, 0)": "cannot apply range", "[i for i in a]": "cannot loop over 6", "1 << -1": "cannot apply <<",
		"9 ** 9 ** 9": "too large", "2 ** 62 * 2": "too large", "1e308 * 10": "too large", "range(10 ** 9)": "longer than",
		"[1] * 10 ** 18":                   "longer than",
		"[range(999) for i in range(999)]": "longer than",
		"[len([len(range(999)) for i in range(999)]) for j in range(999)]": "takes too long",
		strings.Repeat("(", 200) + "1":                                     "nests more than 100", strings.Repeat("-", 200) + "1": "nests more than 100",
		strings.Repeat("1+", 9000):                                  "longer than 16384 bytes",
		strings.Repeat("(1<", 40) + "1" + strings.Repeat("<1)", 40): "more than 50000 parts",
	} {
		e, err := Parse(text)
		if err == nil {
			_, err = (&Scope{Values: values()}).Eval(e)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", text, err, want)
		}
	}
}

func TestDefinitions(t *testing.T) {
	scope := &Scope{Values: values(), Definitions: map[string]*Expr{
		"twice": parse(t, "2 * a + free"), "loop": parse(t, "1 + loop"), "d0": parse(t, "free"), "s0": parse(t, "'xx'"),
	}}
	for i := range 40 {
		scope.Definitions[fmt.Sprint("d", i+1)] = parse(t, fmt.Sprintf("d%d * d%d", i, i))
		scope.Definitions[fmt.Sprint("s", i+1)] = parse(t, fmt.Sprintf("s%d + s%d", i, i))
	}
	if e := scope.Fold(parse(t,
		"[twice for a in [1]] if b else other")); e.String() != "[12 + free for a in [1] if true]" || !slices.Equal(e.Names(),
		[]string{"free"}) {
		t.Errorf("folded to %s, with the names %v", e, e.Names())
	}
	for name, want := range map[string]string{"loop": "in terms of itself", "d40": "more than 50000 parts", "s40": "longer than"} {
		if _, err := scope.Eval(Name(name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
	if ok, err := scope.Holds(parse(t, "a % (b + 4) == 0")); ok || err != nil {
		t.Errorf("a division by zero gave %v, %v", ok, err)
	}
}

func TestTree(t *testing.T) {
	tree, err := (&Scope{Values: values()}).Fold(parse(t, "m * a if m in [1, 'x'] else -m")).Tree()
	if got := fmt.Sprint(tree); err != nil || got != "[if [in m [[] 1 [text x]]] [* m 6] [neg m]]" {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := parse(t, "2 ** m").Tree(); err == nil {
		t.Error("a power was exported")
	}
}

// FuzzParse checks that any text is refused with a column or else has one value: as parsed, as
// printed and parsed again, and as folded one variable at a time.
func FuzzParse(f *testing.F) {
	for text := range python {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := Parse(text)
		if syntax := new(SyntaxError); err != nil {
			if !errors.As(err, &syntax) || syntax.Column < 1 || syntax.Column > len(text)+1 {
				t.Fatalf("%q: %v", text, err)
			}
			return
		}
		want, err := (&Scope{Values: values()}).Eval(e)
		if err != nil || len(text) > 80 {
			return // a longer text may pass a limit once it is printed
		}
		partial := (&Scope{Values: map[string]any{"b": int64(-4)}}).Fold(e)
		for _, same := range []*Expr{e, partial} {
			if len(same.String()) > maxText {
				continue
			}
			got, err := (&Scope{Values: values()}).Eval(parse(t, same.String()))
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q = %s, but %q = %s (%v)", text, Literal(want), same, Literal(got), err)
			}
		}
	})
}
