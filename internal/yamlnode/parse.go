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

	"github.com/tuna-autotuner/tuna/internal/input"
)

// MaxBytes is the largest shapes file or manifest.
const MaxBytes = 1 << 20

const maxExpanded = 1_000_000

// Parse reads a file that holds one document.
func Parse(file string, text []byte) (Node, error) {
	if ext := filepath.Ext(file); ext == ".cu" || ext == ".cuh" {
		return Node{}, input.Errorf("%s is CUDA source; give the manifest that names it ('tuna init' writes one to start from)", file)
	}
	root, err := parse(file, text)
	if err == nil {
		return root, nil
	} else if root, ok := parseTabbed(file, text); ok {
		return root, nil
	}
	return Node{}, err
}

func parse(file string, text []byte) (Node, error) {
	var found *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(mend(text)))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Node{}, syntaxError(file, text, err)
		}
		if root := (Node{file, document.Content[0]}); !root.Absent() && found != nil {
			return Node{}, root.Errorf("a second document begins; the file must hold one")
		} else if !root.Absent() {
			found = root.y
		}
	}
	if found == nil {
		return Node{}, input.Errorf("%s:1: the file is empty", file)
	}
	if budget := maxExpanded; !fits(found, &budget, 0) {
		return Node{}, input.Errorf("%s:1: the file nests too deeply, or its anchors expand to more than %d values", file, maxExpanded)
	}
	return Node{file, found}, nil
}

func fits(y *yaml.Node, budget *int, depth int) bool {
	if *budget--; *budget < 0 || depth > 64 {
		return false
	}
	if y.Alias != nil {
		return fits(y.Alias, budget, depth+1)
	}
	return !slices.ContainsFunc(y.Content, func(c *yaml.Node) bool { return !fits(c, budget, depth+1) })
}

var (
	jsonString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	syntaxParts = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
)

// mend turns what editors, web pages and JSON writers produce into text that YAML takes.
func mend(text []byte) []byte {
	if !utf8.Valid(text) {
		text, _ = charmap.Windows1252.NewDecoder().Bytes(text)
	}
	if !json.Valid(text) {
		return []byte(oddSpaces.Replace(string(text)))
	}
	// JSON has escapes that YAML lacks, and allows a tab wherever a space can be.
	return jsonString.ReplaceAllFunc(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")), func(quoted []byte) []byte {
		var s string
		_ = json.Unmarshal(quoted, &s) // the whole text is valid
		return []byte(strconv.Quote(s))
	})
}

var oddSpaces = strings.NewReplacer("\u00a0", " ", "\u2007", " ", "\u2009", " ", "\u202f", " ", "\u3000", " ", "\u200b", "", "\ufeff", "")

func syntaxError(file string, text []byte, err error) error {
	parts := syntaxParts.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(cmp.Or(parts[1], "1"))
	cause, lines := parts[2], bytes.Split(text, []byte("\n"))
	// For these the library counts lines from 0.
	if parts[1] != "" && strings.HasPrefix(cause, "did not find expected") {
		line++
	}
	if anchor, ok := strings.CutPrefix(cause, "unknown anchor '"); ok {
		anchor, _, _ = strings.Cut(anchor, "'")
		line = 1 + slices.IndexFunc(lines, func(l []byte) bool { return bytes.Contains(l, []byte("*"+anchor)) })
	}
	for i := max(line-1, 0); i < min(line+1, len(lines)); i++ {
		if bytes.HasPrefix(bytes.TrimLeft(lines[i], " "), []byte("\t")) && (strings.Contains(cause, "tab") || strings.Contains(cause, "cannot start")) {
			return input.Errorf("%s:%d: YAML is indented with spaces, not tabs", file, i+1)
		}
	}
	return input.Errorf("%s:%d: not valid YAML or JSON: %s", file, line, cause)
}
