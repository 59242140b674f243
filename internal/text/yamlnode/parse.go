package yamlnode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"gopkg.in/yaml.v3"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// MaxBytes is the largest shapes file or manifest.
const MaxBytes = 1 << 20

// Anchors let a small file stand for a huge or endless one, so these limit it as it is once expanded.
const (
	maxExpanded = 1_000_000
	maxDepth    = 64
)

// Parse reads a file that holds one document.
func Parse(file string, text []byte) (Node, error) {
	if ext := filepath.Ext(file); ext == ".cu" || ext == ".cuh" {
		return Node{}, input.Errorf("%s is CUDA source; give the manifest that names it ('tuna init' writes one to start from)", file)
	}
	root, err := parse(file, text)
	if err == nil {
		return root, nil
	}
	if root, ok := parseTabbed(file, text); ok {
		return root, nil
	}
	return Node{}, err
}

func parse(file string, text []byte) (Node, error) {
	var found Node
	decoder := yaml.NewDecoder(bytes.NewReader(normalize(text)))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return Node{}, syntaxError(file, text, err)
		}
		root := Node{File: file, y: document.Content[0]}
		if root.Absent() { // a stray --- begins an empty document
			continue
		}
		if !found.Absent() {
			return Node{}, root.Errorf("a second document begins; the file must hold one")
		}
		found = root
	}
	if found.Absent() {
		return Node{}, input.Errorf("%s:1: the file is empty", file)
	}
	budget := maxExpanded
	if !withinLimits(found.y, &budget, 0) {
		return Node{}, input.Errorf("%s:1: the file nests too deeply, or its anchors expand to more than %d values", file, maxExpanded)
	}
	return found, nil
}

// withinLimits walks a value as it is once expanded, and takes one from the budget for each node.
func withinLimits(y *yaml.Node, budget *int, depth int) bool {
	*budget--
	if *budget < 0 || depth > maxDepth {
		return false
	}
	if y.Alias != nil {
		return withinLimits(y.Alias, budget, depth+1)
	}
	for _, child := range y.Content {
		if !withinLimits(child, budget, depth+1) {
			return false
		}
	}
	return true
}

var (
	jsonString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	syntaxParts = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
)

// normalize turns what editors, web pages and JSON writers produce into text that YAML takes.
func normalize(text []byte) []byte {
	if !utf8.Valid(text) {
		text, _ = charmap.Windows1252.NewDecoder().Bytes(text)
	}
	if !json.Valid(text) {
		return []byte(oddSpaces.Replace(string(text)))
	}
	// JSON has escapes that YAML lacks, and allows a tab wherever a space can be.
	text = bytes.ReplaceAll(text, []byte("\t"), []byte(" "))
	return jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		var s string
		_ = json.Unmarshal(quoted, &s) // the whole text is valid
		return []byte(strconv.Quote(s))
	})
}

// oddSpaces are what text that is copied from a web page or a document has in place of spaces.
var oddSpaces = strings.NewReplacer(
	"\u00a0", " ", "\u2007", " ", "\u2009", " ", "\u202f", " ", "\u3000", " ",
	"\u200b", "", "\ufeff", "",
)

// syntaxError rewords the library's error, which is only text, and corrects its line.
func syntaxError(file string, text []byte, err error) error {
	parts := syntaxParts.FindStringSubmatch(err.Error())
	number, cause := parts[1], parts[2]
	line, _ := strconv.Atoi(cmp.Or(number, "1"))
	lines := strings.Split(string(text), "\n")
	// For these the library counts lines from 0.
	if number != "" && strings.HasPrefix(cause, "did not find expected") {
		line++
	}
	// For this one it gives no line.
	if anchor, ok := strings.CutPrefix(cause, "unknown anchor '"); ok {
		anchor, _, _ = strings.Cut(anchor, "'")
		line = 1 + slices.IndexFunc(lines, func(l string) bool { return strings.Contains(l, "*"+anchor) })
	}
	if strings.Contains(cause, "tab") || strings.Contains(cause, "cannot start") {
		if tabbed := tabbedLine(lines, line); tabbed > 0 {
			return input.Errorf("%s:%d: YAML is indented with spaces, not tabs", file, tabbed)
		}
	}
	return input.Errorf("%s:%d: not valid YAML or JSON: %s", file, line, cause)
}

// tabbedLine returns the number of the given line or the next, whichever is indented with a tab, or 0.
func tabbedLine(lines []string, near int) int {
	for line := max(near, 1); line <= min(near+1, len(lines)); line++ {
		if strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t") {
			return line
		}
	}
	return 0
}
