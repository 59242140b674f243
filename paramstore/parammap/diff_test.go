package parammap

import "testing"

func TestAChangeMustExceedTheNoiseOfBothEntries(t *testing.T) {
	mapOf := func(us, noise float64) *Map { return &Map{Entries: []Entry{{TimeUS: us, Noise: noise}}} }
	for _, c := range []Changes{Diff(mapOf(100, 0.05), mapOf(104, 0), 0.01), Diff(mapOf(100, 0), mapOf(96, 0.05), 0.01)} {
		if c.Unchanged != 1 {
			t.Errorf("noise reads as %+v", c)
		}
	}
	if c := Diff(mapOf(100, 0.05), mapOf(106, 0.05), 0.01); len(c.Slower) != 1 {
		t.Errorf("got %+v", c)
	}
}
