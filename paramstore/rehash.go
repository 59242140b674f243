package paramstore

// Rehash moves trials and winners from one source hash to another that stands for the same code.
// The map gives each old hash's new one.
func (s *Store) Rehash(renamed map[string]string) error {
	return s.update(func(t *txn) error {
		records, err := t.records()
		if err != nil {
			return err
		}
		for _, r := range records {
			if err := t.rehash(r, renamed); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *txn) rehash(r record, renamed map[string]string) error {
	changed, err := rehashTrials(t.bucket(trialsBucket).child(encodeKey(r.Key)), renamed)
	if err != nil {
		return err
	}
	rename := func(b *Build) {
		if hash, ok := renamed[b.Source]; ok {
			b.Source = hash
			changed = true
		}
	}
	rename(&r.Build)
	for _, w := range r.candidates() {
		rename(&w.Build)
	}
	if !changed {
		return nil
	}
	if err := t.chooseWinner(&r, r.candidates()); err != nil {
		return err
	}
	if err := t.recount(&r); err != nil {
		return err
	}
	return t.putRecord(r)
}

// rehashTrials joins each renamed build's trials to those of its new name.
func rehashTrials(builds bucket, renamed map[string]string) (changed bool, err error) {
	for _, name := range builds.childNames() {
		build, err := decodeBuild(name)
		if err != nil {
			return false, damaged(err)
		}
		hash, ok := renamed[build.Source]
		if !ok {
			continue
		}
		into, err := builds.createChild(encodeBuild(Build{Source: hash, NVRTC: build.NVRTC}))
		if err != nil {
			return false, err
		}
		if err := mergeTrials(into, builds.child(name)); err != nil {
			return false, err
		}
		if err := builds.deleteChild(name); err != nil {
			return false, err
		}
		changed = true
	}
	return changed, nil
}
