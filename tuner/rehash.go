package tuner

import "github.com/tuna-autotuner/tuna/paramstore"

// storedProblems reads the store, once results that it has under an earlier hash of a task's code
// are moved to today's. From then on they outlive edits to comments too.
func storedProblems(store *paramstore.Store, tasks []*Task) ([]paramstore.Problem, error) {
	stored, err := store.Problems()
	if err != nil {
		return nil, err
	}
	inUse := map[string]bool{}
	for _, p := range stored {
		inUse[p.Build.Source] = true
		if p.Winner != nil {
			inUse[p.Winner.Build.Source] = true
		}
	}
	renamed := map[string]string{}
	for _, t := range tasks {
		if t.Instance == nil || t.About.Build.Source != t.Instance.Kernel.Hash {
			continue
		}
		for _, hash := range t.Instance.Kernel.Hashes() {
			if inUse[hash] && hash != t.About.Build.Source {
				renamed[hash] = t.About.Build.Source
			}
		}
	}
	if len(renamed) == 0 {
		return stored, nil
	}
	if err := store.Rehash(renamed); err != nil {
		return nil, err
	}
	return store.Problems()
}
