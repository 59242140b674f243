package parammap

import (
	"encoding/binary"
	"maps"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/text/input"
)

// maxAnswers is how many answers a Selector keeps.
const maxAnswers = 1 << 13

// Selector answers lookups for one card, kernel and set of attributes. It remembers its answers, so
// a repeated lookup allocates nothing. It is safe for concurrent use while the Map is not changed.
type Selector struct {
	m          *Map
	gpu        GPU
	kernel     string
	attributes Values
	dimensions []string

	mu      sync.RWMutex
	answers map[string]answer
}

type answer struct {
	result *Result
	err    error
}

// Selector returns a selector for the problems with these attributes, such as {"format": "fp4"}.
// Those that are left out take their defaults.
func (m *Map) Selector(gpu GPU, kernel string, attributes Values) (*Selector, error) {
	r, err := m.rules(kernel)
	if err != nil {
		return nil, err
	}
	attributes, err = typed(attributes)
	if err != nil {
		return nil, err
	}
	s := &Selector{m: m, gpu: gpu, kernel: kernel, attributes: attributes, answers: map[string]answer{}}
	if r == nil {
		return s, nil
	}
	for name, v := range s.attributes {
		if _, err := r.Value(name, v); err != nil {
			return nil, err
		}
	}
	for _, d := range r.Dimensions {
		if _, given := s.attributes[d.Name]; given {
			return nil, input.Errorf("%s is a dimension: pass it to Lookup", d.Name)
		}
		s.dimensions = append(s.dimensions, d.Name)
	}
	return s, nil
}

// Lookup is Map.Find for these sizes, in the order of the kernel's dimensions: m, n, k for gemm.
// Callers share the Result, and must not change it.
func (s *Selector) Lookup(sizes ...int64) (*Result, error) {
	key := make([]byte, 0, 128) // small enough to stay on the stack
	for _, size := range sizes {
		key = binary.AppendVarint(key, size)
	}
	s.mu.RLock()
	a, known := s.answers[string(key)]
	s.mu.RUnlock()
	if !known {
		a = s.find(sizes)
		s.remember(string(key), a)
	}
	return a.result, a.err
}

func (s *Selector) find(sizes []int64) answer {
	if len(sizes) != len(s.dimensions) {
		return answer{err: input.Errorf("%s has the dimensions %v, and %d sizes were given", s.kernel, s.dimensions, len(sizes))}
	}
	problem := maps.Clone(s.attributes)
	for i, name := range s.dimensions {
		problem[name] = sizes[i]
	}
	result, err := s.m.Find(s.gpu, s.kernel, problem)
	return answer{result: result, err: err}
}

func (s *Selector) remember(key string, a answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := range s.answers { // in no set order, so a random answer makes room
		if len(s.answers) < maxAnswers {
			break
		}
		delete(s.answers, other)
	}
	s.answers[key] = a
}
