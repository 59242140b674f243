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

	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Trials are most of a store, so they are packed. A build's bucket holds a bucket for each JSON list
// of parameter names, in which a trial's key is the JSON list of their values.
//
// Its value has these big-endian fields at these offsets, and then the failure, the card and the
// detail, parted by zero bytes. Times are Unix nanoseconds.
const (
	failedAt   = 0  // when the config last failed, or 0; it outlasts a later trial that works
	orderAt    = 8  // when it was first stored: unlike a count, that still orders trials after a merge
	timeAt     = 16 // Trial.At, or 0
	microsAt   = 24
	relErrorAt = 32
	busyAt     = 40
	textAt     = 41
)

var errGarbledTrial = errors.New("a trial is garbled")

var bigEndian = binary.BigEndian

func (t *txn) trialsOf(key parammap.Key, build Build) bucket {
	return t.bucket(trialsBucket).child(encodeKey(key)).child(encodeBuild(build))
}

func putTrial(build bucket, t Trial, failed, now time.Time) (replaced bool, err error) {
	names, key, err := encodeConfig(t.Config)
	if err != nil {
		return false, err
	}
	b, err := build.createChild(names)
	if err != nil {
		return false, err
	}
	old, err := b.get(key)
	if err != nil {
		return false, err
	}
	data := encodeTrial(t)
	encodeTime(data[failedAt:], failed)
	if old != nil {
		copy(data[orderAt:timeAt], old[orderAt:])
		if decodeTime(old[failedAt:]).After(failed) {
			copy(data[failedAt:orderAt], old[failedAt:])
		}
		return true, b.put(key, data)
	}
	// The bucket's sequence keeps the order rising within one commit, and when the clock is set back.
	order := max(build.bolt.Sequence()+1, uint64(now.UnixNano()))
	if err := build.bolt.SetSequence(order); err != nil {
		return false, err
	}
	bigEndian.PutUint64(data[orderAt:], order)
	return false, b.put(key, data)
}

// getTrial returns the packed trial of a config, or nil.
func getTrial(build bucket, config parammap.Values) ([]byte, error) {
	names, key, err := encodeConfig(config)
	if err != nil {
		return nil, err
	}
	return build.child(names).get(key)
}

// readTrials returns the trials in a build's bucket, in the order in which they were first stored.
func readTrials(build bucket) ([]Trial, error) {
	type ordered struct {
		order uint64
		trial *Trial
	}
	var rows []ordered
	for _, heading := range build.childNames() {
		names := gjson.ParseBytes(heading).Array()
		err := build.child(heading).forEach(func(key, data []byte) error {
			t, err := decodeTrial(names, key, data)
			if err != nil {
				return err
			}
			rows = append(rows, ordered{order: bigEndian.Uint64(data[orderAt:]), trial: &t})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(rows, func(a, b ordered) int { return cmp.Compare(a.order, b.order) })
	var trials []Trial
	for _, row := range rows {
		trials = append(trials, *row.trial)
	}
	return trials, nil
}

func encodeConfig(config parammap.Values) (names, values []byte, err error) {
	nameList := []string{} // not nil, which JSON spells otherwise
	valueList := []any{}
	for _, name := range slices.Sorted(maps.Keys(config)) {
		nameList = append(nameList, name)
		valueList = append(valueList, config[name])
	}
	names, err = json.Marshal(nameList)
	if err != nil {
		return nil, nil, err
	}
	values, err = json.Marshal(valueList)
	return names, values, err
}

func encodeTrial(t Trial) []byte {
	text := string(t.Failure) + "\x00" + t.Card + "\x00" + t.Detail
	data := make([]byte, textAt, textAt+len(text))
	encodeTime(data[timeAt:], t.At)
	bigEndian.PutUint64(data[microsAt:], math.Float64bits(t.TimeUS))
	bigEndian.PutUint64(data[relErrorAt:], math.Float64bits(t.RelError))
	if t.Busy {
		data[busyAt] = 1
	}
	return append(data, text...)
}

func decodeTrial(names []gjson.Result, key, data []byte) (Trial, error) {
	values := gjson.ParseBytes(key).Array()
	var texts []string
	if len(data) > textAt {
		texts = strings.SplitN(string(data[textAt:]), "\x00", 3)
	}
	if len(texts) != 3 || len(values) != len(names) {
		return Trial{}, damaged(errGarbledTrial)
	}
	t := Trial{
		Config:   make(parammap.Values, len(names)),
		TimeUS:   math.Float64frombits(bigEndian.Uint64(data[microsAt:])),
		RelError: math.Float64frombits(bigEndian.Uint64(data[relErrorAt:])),
		Busy:     data[busyAt] != 0,
		Failure:  Failure(texts[0]),
		Card:     texts[1],
		Detail:   texts[2],
		At:       decodeTime(data[timeAt:]),
	}
	for i, name := range names {
		t.Config[name.Str] = decodeValue(values[i])
	}
	return t, nil
}

func encodeTime(field []byte, at time.Time) {
	if !at.IsZero() {
		bigEndian.PutUint64(field, uint64(at.UnixNano()))
	}
}

func decodeTime(field []byte) time.Time {
	nanoseconds := int64(bigEndian.Uint64(field))
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds).UTC()
}

// decodeValue keeps integers as int64, which a float could not hold exactly.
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
