package search

import "iter"

func init() {
	register(strategy{name: "exhaustive", position: 5, propose: proposeInOrder, triesAll: true})
}

// proposeInOrder walks the whole space, going on from where the last batch stopped.
func proposeInOrder(s *Search) {
	if s.nextPoint == nil {
		s.nextPoint, s.stopWalk = iter.Pull(s.space.All())
	}
	for !s.full() {
		p, more := s.nextPoint()
		if !more {
			return
		}
		s.offer(p)
	}
}
