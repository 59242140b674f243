package paramstore

import (
	"bytes"
	"os"

	bolt "go.etcd.io/bbolt"

	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// The top-level buckets. Trials are nested by problem, build and parameter names.
const (
	metaBucket     = "tuna"
	problemsBucket = "problems"
	rulesBucket    = "rules"
	trialsBucket   = "trials"
)

var dataBuckets = []string{problemsBucket, rulesBucket, trialsBucket}

var versionKey = []byte("version")

// txn is one transaction.
type txn struct {
	bolt        *bolt.Tx
	file        *os.File
	version     int                        // of the file
	totals      map[string]total           // by top-level bucket
	rulesHashes map[*parammap.Rules]string // of the rules that are known to be stored
}

func (t *txn) bucket(name string) bucket {
	return bucket{bolt: t.bolt.Bucket([]byte(name)), txn: t, top: name, pathSum: extend(0, []byte(name))}
}

// bucket is the only way to a store's records, and keeps their checksums and totals. One that does not
// exist reads as empty. What it returns lasts only as long as the transaction.
type bucket struct {
	bolt    *bolt.Bucket
	txn     *txn
	top     string // the top-level bucket that it is in
	pathSum uint32 // the checksum of its name and its parents'
}

func (b bucket) exists() bool { return b.bolt != nil }

func (b bucket) child(name []byte) bucket {
	if !b.exists() {
		return b
	}
	b.bolt = b.bolt.Bucket(name)
	b.pathSum = extend(b.pathSum, name)
	return b
}

// createChild returns the bucket at the end of a path, creating whatever of it is missing.
func (b bucket) createChild(path ...[]byte) (bucket, error) {
	for _, name := range path {
		if _, err := b.bolt.CreateBucketIfNotExists(name); err != nil {
			return bucket{}, err
		}
		b = b.child(name)
	}
	return b, nil
}

// childNames returns copies, so the bucket may change while they are used.
func (b bucket) childNames() [][]byte {
	var names [][]byte
	if b.exists() {
		_ = b.bolt.ForEachBucket(func(name []byte) error { // which fails only if this function does
			names = append(names, bytes.Clone(name))
			return nil
		})
	}
	return names
}

// get returns nil for a key that is not there.
func (b bucket) get(key []byte) ([]byte, error) {
	if !b.exists() {
		return nil, nil
	}
	stored := b.bolt.Get(key)
	if stored == nil {
		return nil, nil
	}
	return b.read(key, stored)
}

func (b bucket) read(key, stored []byte) ([]byte, error) {
	value, err := readValue(b.txn.version, b.top, b.pathSum, key, stored)
	if err != nil {
		return nil, damaged(damageAt([][]byte{[]byte(b.top)}, key, err))
	}
	return value, nil
}

// forEach visits the records, and not the children.
func (b bucket) forEach(visit func(key, value []byte) error) error {
	return b.bolt.ForEach(func(key, stored []byte) error {
		if stored == nil {
			return nil
		}
		value, err := b.read(key, stored)
		if err != nil {
			return err
		}
		return visit(key, value)
	})
}

// put copies the key and the value, so they may be another transaction's.
func (b bucket) put(key, value []byte) error {
	stored := addChecksum(b.pathSum, key, value)
	b.count(b.bolt.Get(key), -1)
	b.count(stored, 1)
	return b.bolt.Put(bytes.Clone(key), stored)
}

func (b bucket) delete(key []byte) error {
	b.count(b.bolt.Get(key), -1)
	return b.bolt.Delete(key)
}

func (b bucket) deleteChild(name []byte) error {
	child := b.child(name)
	if !child.exists() {
		return nil
	}
	child.countAllOut()
	return b.bolt.DeleteBucket(name)
}

func (b bucket) countAllOut() {
	cursor := b.bolt.Cursor()
	for key, stored := cursor.First(); key != nil; key, stored = cursor.Next() {
		if stored == nil {
			b.child(key).countAllOut()
		}
		b.count(stored, -1)
	}
}

// count keeps the totals. A nil value is no record.
func (b bucket) count(stored []byte, sign int64) {
	if stored != nil {
		b.txn.totals[b.top] = b.txn.totals[b.top].add(stored, sign)
	}
}
