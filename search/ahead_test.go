package search

import (
	"reflect"
	"testing"
)

// searchOfPlane has been told a few results from a space in which the last parameter does not matter.
func searchOfPlane(t *testing.T, strategy string) *Search {
	t.Helper()
	values := make([]any, 12)
	for i := range values {
		values[i] = int64(i)
	}
	params := []Param{{Name: "x", Values: values}, {Name: "y", Values: values}, {Name: "z", Values: values}}
	s, err := New(strategy, NewSpace(params, nil), 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	for _, p := range s.Ask(20) {
		s.Tell(onPlane(p))
	}
	return s
}

func TestPeekForetellsAskAndChangesNothing(t *testing.T) {
	for _, strategy := range Strategies() {
		peeking, plain := searchOfPlane(t, strategy), searchOfPlane(t, strategy)
		for range 3 {
			peeking.Peek(30)
			foretold := peeking.Peek(4)
			if want := plain.Ask(4); !reflect.DeepEqual(foretold, want) || !reflect.DeepEqual(peeking.Ask(4), want) {
				t.Fatalf("%s: Peek gave %v, and a search that never peeked gave %v", strategy, foretold, want)
			}
		}
	}
}

func TestPreferBreaksOnlyNearTies(t *testing.T) {
	const asks = 30
	s := searchOfPlane(t, "auto")
	gaveWay := 0
	for range asks {
		s.Prefer(0.9, nil)
		first := s.Peek(1)[0]
		s.Prefer(0.9, func(p Point) bool { return p.Key() != first.Key() })
		picked := s.Ask(1)[0]
		if picked.Key() != first.Key() {
			gaveWay++
		}
		s.Tell(onPlane(picked))
	}
	if gaveWay == 0 || gaveWay == asks {
		t.Errorf("the most promising point gave way to a cheaper one in %d of %d asks", gaveWay, asks)
	}
}

func onPlane(p Point) Result { return Result{Point: p, Time: float64(10 + abs(p[0]-4) + abs(p[1]-7))} }
