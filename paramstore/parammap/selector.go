package parammap

import (
	"encoding/binary"
	"maps"
	"sync"

	"github.com/tuna-autotuner/tuna/internal/input"
)

// remembered is how many answers a Selector keeps.
const remembered = 1 << 13

// Selector answers lookups for one card, kernel and set of attributes. It remembers its answers, so
// a repeated lookup allocates nothing. It is safe for concurrent use while the Map is not changed.
type Selector struct {
	m          *Map
	gpu        GPU
	kernel     string
	attributes Values
	dimensions []string

	mu   sync.RWMutex
	memo map[string]answer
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
	s := &Selector{m: m, gpu: gpu, kernel: kernel, memo: map[string]answer{}}
	if s.attributes, err = typed(attributes); err != nil || r == nil {
		return s, err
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
	key := make([]byte, 0, 128)
	for _, size := range sizes {
		key = binary.AppendVarint(key, size)
	}
	s.mu.RLock()
	a, known := s.memo[string(key)]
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
	return answer{result, err}
}

func (s *Selector) remember(key string, a answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := range s.memo { // in no set order, so a random answer makes room
		if len(s.memo) < remembered {
			break
		}
		delete(s.memo, other)
	}
	s.memo[key] = a
}
