package search

import "slices"

// Listed returns the space that holds exactly rows.
func Listed(params []Param, rows []Point) *Space {
	rows = slices.SortedFunc(slices.Values(rows), slices.Compare)
	rows = slices.CompactFunc(rows, slices.Equal)
	index := newTrie(len(params), rows)
	rules := []Rule{{"recorded", nil, func(Point) bool { return len(rows) > 0 }}}
	var prefix []int
	for i := range params {
		prefix = append(slices.Clip(prefix), i)
		rules = append(rules, Rule{"recorded", prefix, func(p Point) bool { return index.holds(p[:i+1]) }})
	}
	s := NewSpace(params, rules)
	s.rows, s.index = rows, index
	return s
}

// A trie has a level for each parameter. Node i of the level above has the children
// values[first[i]:first[i+1]].
type trie []struct{ first, values []int }

func newTrie(depth int, sorted []Point) trie {
	t := make(trie, depth)
	for r, row := range sorted {
		fork := 0
		for r > 0 && row[fork] == sorted[r-1][fork] {
			fork++
		}
		for d := fork; d < depth; d++ {
			if d > fork || r == 0 {
				t[d].first = append(t[d].first, len(t[d].values))
			}
			t[d].values = append(t[d].values, row[d])
		}
	}
	for d := range t {
		t[d].first = append(t[d].first, len(t[d].values))
	}
	return t
}

// holds reports whether some row begins with prefix. The trie must not be empty.
func (t trie) holds(prefix Point) bool {
	node := 0
	for d, value := range prefix {
		from, to := t[d].first[node], t[d].first[node+1]
		at := slices.Index(t[d].values[from:to], value)
		if at < 0 {
			return false
		}
		node = from + at
	}
	return true
}
