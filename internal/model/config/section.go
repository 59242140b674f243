package config

import (
	"cmp"
	"maps"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/internal/text/expr"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

// maxSize is far above any model's sizes, and keeps products of two of them from overflowing.
const maxSize = 1 << 24

// Section is one object of a JSON file. All sections of a file share its first error, and go on
// with harmless values.
type Section struct {
	At       yamlnode.Node
	Keys     map[string]yamlnode.Node
	Defaults Sizes // for keys that are not written
	file     *fileState
}

// fileState is what all sections of a file share.
type fileState struct {
	first    error
	patterns int
}

// Sizes are numbers by their keys.
type Sizes map[string]int64

// NewSection opens an object whose errors are its own.
func NewSection(n yamlnode.Node) Section { return Section{file: &fileState{}}.Open(n) }

// Open returns an object inside the section, which shares its error.
func (s Section) Open(n yamlnode.Node) Section {
	keys, err := n.LastWins().Record()
	s.Keep(err)
	return Section{At: n, Keys: keys, file: s.file}
}

// Entries returns, in order, the entries of an object whose keys are not known beforehand.
func (s Section) Entries(name string) []yamlnode.Field {
	fields, err := s.Keys[name].LastWins().Fields()
	s.Keep(err)
	return fields
}

// OverriddenBy returns the section with another object's keys in place of its own.
func (s Section) OverriddenBy(n yamlnode.Node) Section {
	s.Keys = maps.Clone(s.Keys)
	maps.Copy(s.Keys, s.Open(n).Keys)
	return s
}

// Keep remembers err if it is the file's first.
func (s Section) Keep(err error) {
	if s.file.first == nil {
		s.file.first = err
	}
}

// CountPattern reports whether the file may have one more regular expression. Each is tried on every module.
func (s Section) CountPattern(at yamlnode.Node) bool {
	const most = 2000 // real files have a few for each block
	s.file.patterns++
	if s.file.patterns == most+1 {
		s.Keep(at.Errorf("the file has more than the limit of %d patterns", most))
	}
	return s.file.patterns <= most
}

// Err returns the file's first error.
func (s Section) Err() error { return s.file.first }

// Find returns the first of the names that has a value, or else the first name.
func (s Section) Find(names ...string) (string, yamlnode.Node) {
	for _, name := range names {
		if !s.Keys[name].Absent() {
			return name, s.Keys[name]
		}
	}
	return names[0], s.Keys[names[0]]
}

// Has reports whether any of the names has a value.
func (s Section) Has(names ...string) bool {
	_, n := s.Find(names...)
	return !n.Absent()
}

// Place returns where a key is written, or else the section.
func (s Section) Place(name string) yamlnode.Node {
	if s.Has(name) {
		return s.Keys[name]
	}
	return s.At
}

// Word returns a value in lower case, or "" for none.
func (s Section) Word(names ...string) string {
	_, n := s.Find(names...)
	text, _ := n.Text()
	return strings.ToLower(norm.NFKC.String(text))
}

// Texts returns a list's values as they are written. Lists inside it are flattened.
func (s Section) Texts(name string) []string { return s.flatten(s.Keys[name]) }

func (s Section) flatten(list yamlnode.Node) []string {
	var texts []string
	for _, n := range list.Items() {
		if n.IsList() {
			texts = append(texts, s.flatten(n)...)
			continue
		}
		text, err := n.Text()
		s.Keep(err)
		texts = append(texts, text)
	}
	return texts
}

// Numbers returns a list of whole numbers.
func (s Section) Numbers(name string) []int64 {
	var numbers []int64
	for _, text := range s.Texts(name) {
		number, whole := expr.Whole(rules.Scalar(text))
		if !whole {
			s.Keep(s.Keys[name].Errorf("%s must hold whole numbers, not %.30q", name, text))
		}
		numbers = append(numbers, number)
	}
	return numbers
}

// Flag returns a boolean.
func (s Section) Flag(name string, fallback bool) bool {
	if !s.Has(name) {
		return fallback
	}
	truth, ok := rules.Boolean(s.Word(name))
	if !ok {
		s.Keep(s.Keys[name].Errorf("%s must be true or false", name))
	}
	return truth
}

// byDefault returns a key's default if it is not written. As in transformers, a null does not take the default.
func (s Section) byDefault(name string) int64 {
	if _, written := s.Keys[name]; written {
		return 0
	}
	return s.Defaults[name]
}

// Size returns a positive number that goes by any of several names. With a fallback of 0 it must be
// there, or in the defaults.
func (s Section) Size(fallback int64, names ...string) int64 {
	name, n := s.Find(names...)
	if n.Absent() {
		size := cmp.Or(s.byDefault(name), fallback)
		if size == 0 {
			s.Keep(s.At.Errorf("%s is missing", name))
		}
		return max(size, 1)
	}
	size, err := rules.Dimension{Name: name, Max: maxSize, MultipleOf: 1}.Check(rules.Scalar(s.Word(name)))
	if err != nil {
		s.Keep(n.Errorf("%w", err))
	}
	return max(size, 1)
}

// Optional returns a number that may be absent, 0 or -1, all of which give 0.
func (s Section) Optional(names ...string) int64 {
	if !s.Has(names...) {
		return s.byDefault(names[0])
	}
	if rules.Match([]any{int64(0), int64(-1)}, rules.Scalar(s.Word(names...))) >= 0 {
		return 0
	}
	return s.Size(0, names...)
}
