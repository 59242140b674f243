package tuna_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/tuna-autotuner/tuna/"

// The table in docs/architecture.md is the one list of the layers, from the top down.
func TestAFolderImportsOnlyThoseBelowIt(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| folder | its job |")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := regexp.MustCompile("(?m)^\\| `([\\w/]+)`").FindAllStringSubmatch(table, -1)
	depthOf := func(pkg string) int {
		depth, longest := -1, 0
		for i, row := range rows {
			if strings.HasPrefix(pkg+"/", module+row[1]+"/") && len(row[1]) > longest {
				depth, longest = i, len(row[1])
			}
		}
		if depth < 0 {
			t.Errorf("the table lacks %s", pkg)
		}
		return depth
	}
	for _, line := range list(t, "-f", `{{if .GoFiles}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./...") {
		pkg, imports, _ := strings.Cut(line, " ")
		for imported := range strings.FieldsSeq(imports) {
			if strings.HasPrefix(imported, module) && depthOf(imported) < depthOf(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
		}
	}
}

func TestAServerImportsNoCgoAndNoStore(t *testing.T) {
	for _, pkg := range list(t, "-deps", "./paramstore/parammap") {
		if pkg == "runtime/cgo" || strings.Contains(pkg, "bbolt") {
			t.Errorf("parammap depends on %s", pkg)
		}
	}
}

func list(t *testing.T, args ...string) []string {
	t.Helper()
	output, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("go list: %v", err)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}
