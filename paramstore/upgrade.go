package paramstore

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/google/renameio/v2"
)

// Version 1 had no checksums, and its trials began at orderAt. It is read as it is, and becomes
// version 2 within the first transaction that writes to it, so a kill leaves one version or the other.

// readValue checks a value as some version stored it, and returns it in today's layout.
func readValue(version int, top string, pathSum uint32, key, stored []byte) ([]byte, error) {
	switch {
	case version > 1:
		return stripChecksum(pathSum, key, stored)
	case top == trialsBucket:
		return trialFromVersion1(stored), nil
	}
	return stored, nil
}

func trialFromVersion1(stored []byte) []byte {
	data := append(make([]byte, orderAt), stored...)
	if len(data) > textAt && data[textAt] != 0 { // it failed
		copy(data[failedAt:orderAt], data[timeAt:])
	}
	return data
}

// VersionOf returns the format of the store at path.
func VersionOf(path string) (version int, err error) {
	err = transact(path, reading, func(t *txn) error {
		version = t.version
		return nil
	})
	return version, err
}

// CopyBeforeUpgrade returns where a store's first write keeps the store as an older version had it.
func CopyBeforeUpgrade(path string, version int) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return fmt.Sprintf("%s.format%d", path, version)
}

// keepCopy is for the releases that cannot read the upgraded store.
func (t *txn) keepCopy() error {
	info, err := t.file.Stat()
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.NewSectionReader(t.file, 0, info.Size()))
	if err != nil {
		return err
	}
	path := CopyBeforeUpgrade(t.file.Name(), t.version)
	return renameio.WriteFile(path, data, info.Mode().Perm(), renameio.WithTempDir(filepath.Dir(path)))
}

func (t *txn) upgrade() error {
	if err := t.keepCopy(); err != nil {
		return fmt.Errorf("keeping a copy before the upgrade: %w", err)
	}
	for _, top := range dataBuckets {
		if err := upgradeBucket(t.bucket(top)); err != nil {
			return err
		}
	}
	t.version = Version
	return t.bolt.Bucket([]byte(metaBucket)).Put(versionKey, []byte(strconv.Itoa(Version)))
}

func upgradeBucket(b bucket) error {
	// The new values are gathered first, since a bucket cannot change while it is walked.
	var keys, values [][]byte
	err := b.forEach(func(key, value []byte) error {
		keys = append(keys, slices.Clone(key))
		values = append(values, addChecksum(b.pathSum, key, value))
		return nil
	})
	if err != nil {
		return err
	}
	for i, key := range keys {
		b.count(values[i], 1)
		if err := b.bolt.Put(key, values[i]); err != nil {
			return err
		}
	}
	for _, name := range b.childNames() {
		if err := upgradeBucket(b.child(name)); err != nil {
			return err
		}
	}
	return nil
}
