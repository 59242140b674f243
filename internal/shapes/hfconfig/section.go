package hfconfig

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

// section is one object of a JSON file. All sections of a file share its first error, and go on
// with harmless values.
type section struct {
	at       yamlnode.Node
	keys     map[string]yamlnode.Node
	defaults sizes // for keys that are not written
	first    *error
}

type sizes map[string]int64

// newSection opens an object whose errors are its own.
func newSection(n yamlnode.Node) section { return section{first: new(error)}.open(n) }

func (s section) open(n yamlnode.Node) section {
	keys, err := n.LastWins().Record()
	s.keep(err)
	return section{at: n, keys: keys, first: s.first}
}

// entries returns, in order, the entries of an object whose keys are not known beforehand.
func (s section) entries(name string) []yamlnode.Field {
	fields, err := s.keys[name].LastWins().Fields()
	s.keep(err)
	return fields
}

// overriddenBy returns the section with another object's keys in place of its own.
func (s section) overriddenBy(n yamlnode.Node) section {
	s.keys = maps.Clone(s.keys)
	maps.Copy(s.keys, s.open(n).keys)
	return s
}

func (s section) keep(err error) {
	if *s.first == nil {
		*s.first = err
	}
}

func (s section) err() error { return *s.first }

// find returns the first of the names that has a value, or else the first name.
func (s section) find(names ...string) (string, yamlnode.Node) {
	for _, name := range names {
		if !s.keys[name].Absent() {
			return name, s.keys[name]
		}
	}
	return names[0], s.keys[names[0]]
}

func (s section) has(names ...string) bool {
	_, n := s.find(names...)
	return !n.Absent()
}

// place returns where a key is written, or else the section.
func (s section) place(name string) yamlnode.Node {
	if s.has(name) {
		return s.keys[name]
	}
	return s.at
}

// word returns a value in lower case, or "" for none.
func (s section) word(names ...string) string {
	_, n := s.find(names...)
	text, _ := n.Text()
	return strings.ToLower(norm.NFKC.String(text))
}

// texts returns a list's values as they are written. Lists inside it are flattened.
func (s section) texts(name string) []string { return s.flatten(s.keys[name]) }

func (s section) flatten(list yamlnode.Node) []string {
	var texts []string
	for _, n := range list.Items() {
		if n.IsList() {
			texts = append(texts, s.flatten(n)...)
			continue
		}
		text, err := n.Text()
		s.keep(err)
		texts = append(texts, text)
	}
	return texts
}

// numbers returns a list of whole numbers.
func (s section) numbers(name string) []int64 {
	var numbers []int64
	for _, text := range s.texts(name) {
		number, whole := expr.Whole(rules.Scalar(text))
		if !whole {
			s.keep(s.keys[name].Errorf("%s must hold whole numbers, not %.30q", name, text))
		}
		numbers = append(numbers, number)
	}
	return numbers
}

func (s section) flag(name string, fallback bool) bool {
	if !s.has(name) {
		return fallback
	}
	truth, ok := rules.Boolean(s.word(name))
	if !ok {
		s.keep(s.keys[name].Errorf("%s must be true or false", name))
	}
	return truth
}

// byDefault returns a key's default if it is not written. As in transformers, a null does not take the default.
func (s section) byDefault(name string) int64 {
	if _, written := s.keys[name]; written {
		return 0
	}
	return s.defaults[name]
}

// size returns a positive number that goes by any of several names. With a fallback of 0 it must be
// there, or in the defaults.
func (s section) size(fallback int64, names ...string) int64 {
	name, n := s.find(names...)
	if n.Absent() {
		size := cmp.Or(s.byDefault(name), fallback)
		if size == 0 {
			s.keep(s.at.Errorf("%s is missing", name))
		}
		return max(size, 1)
	}
	size, err := rules.Dimension{Name: name, Max: maxSize, MultipleOf: 1}.Check(rules.Scalar(s.word(name)))
	if err != nil {
		s.keep(n.Errorf("%w", err))
	}
	return max(size, 1)
}

// optional returns a number that may be absent, 0 or -1, all of which give 0.
func (s section) optional(names ...string) int64 {
	if !s.has(names...) {
		return s.byDefault(names[0])
	}
	if rules.Match([]any{int64(0), int64(-1)}, rules.Scalar(s.word(names...))) >= 0 {
		return 0
	}
	return s.size(0, names...)
}
