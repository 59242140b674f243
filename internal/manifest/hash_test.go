package manifest_test

import (
	"strings"
	"testing"

	"github.com/tuna-autotuner/tuna/kernels"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

func hashOfCode(t *testing.T, text string) string {
	t.Helper()
	return instance(t, files{"k.cu": text, "a.h": "int a;"}).Kernel.Hash
}

func TestCommentsAndLayoutKeepTheHash(t *testing.T) {
	for _, pair := range [][2]string{
		{"int a=b+1;", "int\n\ta = b + 1 ;\n\n"},
		{"int a;", "/* don't */ int /* \" */ a; // it's \"a\""},
		{"int a;", "int/**/a;"},
		{"int a;", "// a comment that goes on \\\nint b;\nint a;"},
		{"int a;", "int a; // caf\xe9"},
		{"int a;", "/*\n#include \"a.h\"\n*/ int a;"},
		{"#define F(x) x + 1\nint a;", "  #  define F( x ) \\\n  x /* one\nmore */ + 1 // why\n\nint a;"},
		{"int a = 1'000; char b = '\"';", "int a = 1'000; /* ' */ char b = '\"'; // \""},
		{`auto a = R"x( )" )x";`, `auto a = R"x( )" )x"; // why`},
	} {
		if hashOfCode(t, pair[0]) != hashOfCode(t, pair[1]) {
			t.Errorf("%q and %q have different hashes", pair[0], pair[1])
		}
	}
}

func TestWhatTheCompilerSeesChangesTheHash(t *testing.T) {
	for _, pair := range [][2]string{
		{"int a;", "inta;"},
		{"a + ++b", "a++ + b"},
		{"a - -b", "a--b"},
		{"0x1e + 1", "0x1e+1"},
		{`asm("a // b");`, `asm("a // c");`},
		{`asm("a /* b */");`, `asm("a /* c */");`},
		{`asm("a \" // b");`, `asm("a \" // c");`},
		{`asm("a b");`, `asm("a  b");`},
		{"R\"(\" // a\n)\"", "R\"(\" // b\n)\""},
		{"char a = '\"'; auto b = \"// c\";", "char a = '\"'; auto b = \"// d\";"},
		{"#define F(x) x", "#define F (x) x"},
		{"#define A 1\n+ 2", "#define A 1 + 2"},
		{"int a;\n// why\nint b;", "int a;\n// why \\\nint b;"},
		{"int a = __LINE__;", "\nint a = __LINE__;"},
	} {
		if hashOfCode(t, pair[0]) == hashOfCode(t, pair[1]) {
			t.Errorf("%q and %q have one hash", pair[0], pair[1])
		}
	}
}

func TestTheFirstReleasesHashStillCounts(t *testing.T) {
	const released = "4e8b5722ffa56080"
	if k := instance(t, files{}).Kernel; !k.HasHash(released) {
		t.Errorf("unchanged source has the hashes %v", k.Hashes())
	}
	if instance(t, files{"k.cu": strings.Replace(source, "<", "<=", 1)}).Kernel.HasHash(released) {
		t.Error("changed source has the released hash")
	}
}

func TestNothingInTheShippedMapIsStale(t *testing.T) {
	m, err := parammap.Read("../../param_map.json")
	check(t, err)
	for _, name := range m.KernelNames() {
		k, err := kernels.Load(name)
		check(t, err)
		for _, e := range m.Entries {
			if e.Kernel == name && (e.Stale || !k.HasHash(e.Source)) {
				t.Fatalf("%s has stale=%t and was tuned with %s; the kernel has the hashes %v", e.Key(), e.Stale, e.Source, k.Hashes())
			}
		}
	}
}
