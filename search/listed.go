package search

import "slices"

// Listed returns the space that holds exactly rows.
func Listed(params []Param, rows []Point) *Space {
	rows = slices.SortedFunc(slices.Values(rows), slices.Compare)
	rows = slices.CompactFunc(rows, slices.Equal)
	index := newTrie(len(params), rows)

	// A rule for each prefix lets the solver leave a branch as soon as no row begins that way.
	const name = "recorded"
	rules := []Rule{{Name: name, Allows: func(Point) bool { return len(rows) > 0 }}}
	var prefix []int
	for i := range params {
		prefix = append(slices.Clip(prefix), i)
		rules = append(rules, Rule{Name: name, Params: prefix, Allows: func(p Point) bool { return index.holds(p[:i+1]) }})
	}
	s := NewSpace(params, rules)
	s.rows = rows
	s.index = index
	return s
}

// A trie holds the prefixes of a list of points. It has a level for each parameter.
type trie []trieLevel

// trieLevel is the nodes of one depth. Node i of the level above has the children
// values[first[i]:first[i+1]].
type trieLevel struct {
	first  []int
	values []int
}

// newTrie takes rows that are sorted and all different.
func newTrie(depth int, rows []Point) trie {
	t := make(trie, depth)
	for i, row := range rows {
		// The row shares the nodes of the one before it, down to where they first differ.
		fork := 0
		for i > 0 && row[fork] == rows[i-1][fork] {
			fork++
		}
		for d := fork; d < depth; d++ {
			if d > fork || i == 0 {
				t[d].startChildren()
			}
			t[d].values = append(t[d].values, row[d])
		}
	}
	for d := range t {
		t[d].startChildren() // ends those of the last node
	}
	return t
}

// startChildren makes the values that follow the children of the next node of the level above.
func (l *trieLevel) startChildren() { l.first = append(l.first, len(l.values)) }

// holds reports whether some row begins with prefix. The trie must not be empty.
func (t trie) holds(prefix Point) bool {
	node := 0
	for d, value := range prefix {
		from, to := t[d].first[node], t[d].first[node+1]
		child, found := slices.BinarySearch(t[d].values[from:to], value)
		if !found {
			return false
		}
		node = from + child
	}
	return true
}
