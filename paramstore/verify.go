package paramstore

import (
	"cmp"
	"fmt"

	"github.com/tuna-autotuner/tuna/internal/text/printable"
	"github.com/tuna-autotuner/tuna/paramstore/internal/pages"
)

// verify checks the pages, checksums and totals of the store. Listing a store reads no trials, so it
// may leave out their bucket, which is nearly all of the file.
//
// bbolt's own Tx.Check cannot do this. It follows a damaged page in a goroutine of its own, where the memory
// fault that one flipped bit can cause ends the process.
func (t *txn) verify(withTrials bool) error {
	enters := func(top string) bool { return withTrials || top != trialsBucket }
	var badRecord, badPage error
	found := map[string]total{}
	err := pages.Walk(t.file, pages.Visitor{
		Enters: enters,
		Record: func(path pages.Path, key, stored []byte) {
			if t.version == 1 || len(path) == 0 || string(path[0]) == metaBucket {
				return
			}
			top := string(path[0])
			found[top] = found[top].add(stored, 1)
			if _, err := stripChecksum(extend(0, path...), key, stored); err != nil && badRecord == nil {
				badRecord = damageAt(path, key, err)
			}
		},
		Damage: func(path pages.Path, cause error) { badPage = cmp.Or(badPage, damageAt(path, nil, cause)) },
	})
	// A bad record is told of first, since its message names the problem.
	if err := cmp.Or(badRecord, badPage, err); err != nil {
		return damaged(err)
	}
	for _, top := range dataBuckets {
		if !t.bucket(top).exists() || enters(top) && found[top] != t.totals[top] {
			return damaged(fmt.Errorf("some of its %s are missing or out of date", top))
		}
	}
	return nil
}

// damageAt says, in a user's terms, what a bucket or a key in it stands for.
func damageAt(path pages.Path, key []byte, cause error) error {
	if len(path) == 0 {
		return cause
	}
	switch top := string(path[0]); {
	case top == problemsBucket && key != nil:
		return printable.Errorf("the record of %s: %w", describeKey(key), cause)
	case top == trialsBucket && len(path) > 1:
		return printable.Errorf("a trial of %s: %w", describeKey(path[1]), cause)
	case top == rulesBucket:
		return fmt.Errorf("a kernel's rules: %w", cause)
	}
	return fmt.Errorf("its bucket %.40q: %w", path[0], cause)
}

// describeKey allows for the damage being in the key itself.
func describeKey(data []byte) string {
	key, err := decodeKey(data)
	if err != nil {
		return fmt.Sprintf("%.200q", data)
	}
	return key.String()
}
