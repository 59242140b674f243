package parammap

// Change is one problem's entry in two maps. Old is nil if it was added, and New if it was lost.
type Change struct {
	Old *Entry `json:"old,omitempty"`
	New *Entry `json:"new,omitempty"`
}

// Changes is how a map differs from an earlier one.
type Changes struct {
	Added     []Change `json:"added"`
	Lost      []Change `json:"lost"`
	Faster    []Change `json:"faster"`
	Slower    []Change `json:"slower"`
	Changed   []Change `json:"changed"` // as fast, with another config, build or stale mark
	Unchanged int      `json:"unchanged"`
}

// Diff compares two maps. Times count as equal within threshold, a fraction of the old one,
// and within the noise of either entry.
func Diff(before, after *Map, threshold float64) Changes {
	// The lists are empty and not nil, so that JSON has them as lists.
	c := Changes{Added: []Change{}, Lost: []Change{}, Faster: []Change{}, Slower: []Change{}, Changed: []Change{}}
	unmatched := map[Key]*Entry{}
	for i := range before.Entries {
		unmatched[before.Entries[i].Key()] = &before.Entries[i]
	}
	for i := range after.Entries {
		e := &after.Entries[i]
		c.add(Change{Old: unmatched[e.Key()], New: e}, threshold)
		delete(unmatched, e.Key())
	}
	for i := range before.Entries {
		if old := unmatched[before.Entries[i].Key()]; old != nil {
			c.Lost = append(c.Lost, Change{Old: old})
		}
	}
	return c
}

func (c *Changes) add(change Change, threshold float64) {
	old, e := change.Old, change.New
	if old == nil {
		c.Added = append(c.Added, change)
		return
	}
	threshold = max(threshold, old.Noise, e.Noise)
	switch {
	case e.TimeUS < old.TimeUS*(1-threshold):
		c.Faster = append(c.Faster, change)
	case e.TimeUS > old.TimeUS*(1+threshold):
		c.Slower = append(c.Slower, change)
	case e.Config.String() != old.Config.String(), e.Source != old.Source, e.NVRTC != old.NVRTC, e.Stale != old.Stale:
		c.Changed = append(c.Changed, change)
	default:
		c.Unchanged++
	}
}
