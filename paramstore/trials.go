package paramstore

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	bolt "go.etcd.io/bbolt"

	"github.com/tuna-autotuner/tuna/internal/rules"
)

// A build's bucket holds a bucket for each list of parameter names, in which a trial's key is the
// list of their values. Its value has these big-endian fields at these offsets, and then the
// failure, the card and the detail, parted by zero bytes.
const (
	orderAt    = 0 // when it was first stored: unlike a count, that still orders trials after a merge
	timeAt     = 8 // Trial.At in Unix nanoseconds, or 0
	microsAt   = 16
	relErrorAt = 24
	busyAt     = 32
	textAt     = 33
)

var bigEndian = binary.BigEndian

// nested returns the bucket at the end of a path, or nil.
func nested(b *bolt.Bucket, path ...[]byte) *bolt.Bucket {
	for i := 0; i < len(path) && b != nil; i++ {
		b = b.Bucket(path[i])
	}
	return b
}

func createNested(b *bolt.Bucket, path ...[]byte) (_ *bolt.Bucket, err error) {
	for i := 0; i < len(path) && err == nil; i++ {
		b, err = b.CreateBucketIfNotExists(path[i])
	}
	return b, err
}

func putTrial(build *bolt.Bucket, t Trial, now time.Time) (replaced bool, err error) {
	names, values := slices.Sorted(maps.Keys(t.Config)), []any{}
	for _, name := range names {
		values = append(values, t.Config[name])
	}
	key, err := json.Marshal(values)
	if err != nil {
		return false, err
	}
	heading, _ := json.Marshal(append([]string{}, names...))
	bucket, err := build.CreateBucketIfNotExists(heading)
	if err != nil {
		return false, err
	}
	order, old := max(build.Sequence()+1, uint64(now.UnixNano())), bucket.Get(key)
	if old != nil {
		order = bigEndian.Uint64(old[orderAt:])
	} else if err := build.SetSequence(order); err != nil {
		return false, err
	}
	return old != nil, bucket.Put(key, encodeTrial(t, order))
}

func encodeTrial(t Trial, order uint64) []byte {
	data := make([]byte, textAt, textAt+len(t.Failure)+len(t.Card)+len(t.Detail)+2)
	bigEndian.PutUint64(data[orderAt:], order)
	if !t.At.IsZero() {
		bigEndian.PutUint64(data[timeAt:], uint64(t.At.UnixNano()))
	}
	bigEndian.PutUint64(data[microsAt:], math.Float64bits(t.TimeUS))
	bigEndian.PutUint64(data[relErrorAt:], math.Float64bits(t.RelError))
	if t.Busy {
		data[busyAt] = 1
	}
	return append(data, string(t.Failure)+"\x00"+t.Card+"\x00"+t.Detail...)
}

func decodeTrial(names []gjson.Result, key, data []byte) (Trial, error) {
	values := gjson.ParseBytes(key)
	t := Trial{Config: make(rules.Values, len(names))}
	values.ForEach(func(i, v gjson.Result) bool {
		t.Config[names[i.Int()].Str] = decodeValue(v)
		return true
	})
	failure, rest, _ := strings.Cut(string(data[textAt:]), "\x00")
	card, detail, whole := strings.Cut(rest, "\x00")
	if !whole || len(t.Config) != len(names) {
		return t, damaged(errors.New("a trial is garbled"))
	}
	t.Failure, t.Card, t.Detail, t.Busy = Failure(failure), card, detail, data[busyAt] != 0
	t.TimeUS = math.Float64frombits(bigEndian.Uint64(data[microsAt:]))
	t.RelError = math.Float64frombits(bigEndian.Uint64(data[relErrorAt:]))
	if at := int64(bigEndian.Uint64(data[timeAt:])); at != 0 {
		t.At = time.Unix(0, at).UTC()
	}
	return t, nil
}

func decodeValue(v gjson.Result) any {
	switch {
	case v.Type == gjson.Number && strings.ContainsAny(v.Raw, ".e"):
		return v.Num
	case v.Type == gjson.Number && math.Abs(v.Num) < 1<<63:
		return v.Int()
	case v.IsArray():
		list := []any{}
		for _, item := range v.Array() {
			list = append(list, decodeValue(item))
		}
		return list
	}
	return v.Value()
}

// readTrials returns the trials in a build's bucket, which may be nil.
func readTrials(build *bolt.Bucket) ([]Trial, error) {
	if build == nil {
		return nil, nil
	}
	type row struct {
		order     uint64
		names     *[]gjson.Result
		key, data []byte
	}
	var rows []row
	err := build.ForEachBucket(func(heading []byte) error {
		names := gjson.ParseBytes(heading).Array()
		return build.Bucket(heading).ForEach(func(key, data []byte) error {
			rows = append(rows, row{bigEndian.Uint64(data[orderAt:]), &names, key, data})
			return nil
		})
	})
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.order, b.order) })
	trials := make([]Trial, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		trials[i], err = decodeTrial(*rows[i].names, rows[i].key, rows[i].data)
	}
	return trials, err
}
