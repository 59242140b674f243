package tuner

// A family is the problems that differ only in their batch, and can take their right answers from the
// largest one's. Under a deadline that one is opened first, so that the reference runs once.

// smallShare is the share of the largest batch up to which a problem does not wait for it. Its own reference is quick.
const smallShare = 1.0 / 64

// findElders gives each problem that is to wait the largest of its family.
func findElders(pending []*problem) {
	type family struct {
		name string
		gpu  GPU
	}
	largest := map[family]*problem{}
	for _, p := range pending {
		key := family{name: p.Task.Family, gpu: p.about.GPU}
		if largest[key] == nil || p.batch > largest[key].batch {
			largest[key] = p
		}
	}
	for _, p := range pending {
		elder := largest[family{name: p.Task.Family, gpu: p.about.GPU}]
		if p.Task.Family != "" && elder != p && p.batch > smallShare*elder.batch {
			p.elder = elder
			elder.isAwaited = true
		}
	}
}

// holdsOthersUp reports whether an elder has yet to be opened on the card in this run.
func (p *problem) holdsOthersUp() bool {
	return p.isAwaited && !p.published.Done && p.published.New == 0
}

func (p *problem) waitsForItsElder() bool { return p.elder != nil && p.elder.holdsOthersUp() }
