// Package fingerprint reduces sources to what their compiler or interpreter sees, so that a change to comments or
// layout leaves a kernel's results fresh.
package fingerprint

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
)

// OfText identifies a source's exact text. The cubin cache needs that, for line numbers.
func OfText(s *plan.Source) string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		fmt.Fprintf(sum, "%q %d %s", name, len(s.Files[name]), s.Files[name])
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Code is what the compiler sees of a source and its headers.
type Code struct {
	Hash  string
	Words map[string]bool // every token
}

// OfCode reads a CUDA source, which has the hash of its text already.
func OfCode(s *plan.Source) Code {
	sum := sha256.New()
	words := map[string]bool{}
	// Headers are found again from the tokens, since an #include may be commented out.
	files := []string{s.Name}
	for i := 0; i < len(files); i++ {
		list := tokens(s.Files[files[i]])
		fmt.Fprintf(sum, "%q %q", files[i], list)
		for at, token := range list {
			words[token] = true
			header := strings.Trim(token, `"`)
			_, gathered := s.Files[header]
			if gathered && at > 0 && list[at-1] == "include" && !slices.Contains(files, header) {
				files = append(files, header)
			}
		}
	}
	if words["__LINE__"] { // then the layout is a part of the code
		return Code{Hash: s.Hash, Words: words}
	}
	return Code{Hash: hex.EncodeToString(sum.Sum(nil)), Words: words}
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// UnixLines ends every line with a line feed alone.
func UnixLines(text string) string { return lineEnds.Replace(text) }
