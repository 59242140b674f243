package yamlnode

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
	text, _, err := transform.Bytes(encoding.BOMOverride(encoding.UTF8.NewDecoder()), text)
	if err != nil {
		return Node{}, input.Errorf("%s: %w", file, err)
	}
	if gjson.ValidBytes(text) {
		return parseJSON(file, string(text))
	}
	text = bytes.Map(plainSpace, text)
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
	decoder := yaml.NewDecoder(bytes.NewReader(text))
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
		return Node{}, tooLarge(file)
	}
	return found, cmp.Or(found.checkEncoding(), found.checkThousands())
}

func tooLarge(file string) error {
	return input.Errorf("%s:1: the file nests too deeply, or its anchors expand to more than %d values", file, maxExpanded)
}

// checkEncoding finds a byte that was not UTF-8 in a key or a value. In a comment one does no harm.
func (n Node) checkEncoding() error {
	if strings.ContainsRune(n.y.Value, utf8.RuneError) {
		return n.Errorf("this is not UTF-8; save the file as that")
	}
	for _, y := range n.y.Content {
		if err := (Node{File: n.File, y: y}).checkEncoding(); err != nil {
			return err
		}
	}
	return nil
}

// checkThousands finds a number that its own comma has cut in two, in a list or a mapping on one line.
func (n Node) checkThousands() error {
	var items []input.ListItem
	for i, y := range n.y.Content {
		if err := (Node{File: n.File, y: y}).checkThousands(); err != nil {
			return err
		}
		before := n.y.Content[max(i-1, 0)]
		follows := y.Line == before.Line && y.Column == before.Column+len(before.Value)+len(",")
		// In {n: 8,192} the second half becomes a key, which no space makes right.
		if n.IsMap() && follows && i%2 == 0 {
			if err := input.CheckThousands(before.Value + "," + y.Value); err != nil {
				return n.child(before).Errorf("%w", err)
			}
		}
		items = append(items, input.ListItem{Text: y.Value, Spaced: !follows})
	}
	if at, err := input.CheckListThousands(items); err != nil {
		return n.child(n.y.Content[at-1]).Errorf("%w", err)
	}
	return nil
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

// plainSpace undoes what text that is copied from a web page has in place of spaces, and between them.
func plainSpace(r rune) rune {
	switch {
	case r == '\u200b' || r == '\ufeff':
		return -1
	case unicode.Is(unicode.Zs, r):
		return ' '
	}
	return r
}

var syntaxParts = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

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
