package paramstore

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"slices"
)

// From version 2, a value ends in the CRC-32C of its buckets' names, its key and itself.
const checksumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var errChecksum = errors.New("its checksum is wrong")

// extend adds names to a checksum, each with its length so that no two paths run together alike.
func extend(sum uint32, names ...[]byte) uint32 {
	for _, name := range names {
		sum = crc32.Update(sum, castagnoli, binary.AppendUvarint(nil, uint64(len(name))))
		sum = crc32.Update(sum, castagnoli, name)
	}
	return sum
}

func checksum(pathSum uint32, key, value []byte) uint32 {
	return crc32.Update(extend(pathSum, key), castagnoli, value)
}

func addChecksum(pathSum uint32, key, value []byte) []byte {
	return bigEndian.AppendUint32(slices.Clip(value), checksum(pathSum, key, value))
}

func stripChecksum(pathSum uint32, key, stored []byte) ([]byte, error) {
	if len(stored) < checksumSize {
		return nil, errChecksum
	}
	value := stored[:len(stored)-checksumSize]
	if checksum(pathSum, key, value) != bigEndian.Uint32(stored[len(value):]) {
		return nil, errChecksum
	}
	return value, nil
}

// total covers all the records under one top-level bucket. It shows what their own checksums cannot:
// that one is missing, or that an older copy has taken its place.
type total struct {
	Records int64  `json:"records"`
	Sum     uint32 `json:"sum"` // of their checksums
}

// add counts a stored value in, with sign 1, or out, with -1.
func (t total) add(stored []byte, sign int64) total {
	t.Records += sign
	if len(stored) >= checksumSize {
		t.Sum += uint32(sign) * bigEndian.Uint32(stored[len(stored)-checksumSize:])
	}
	return t
}

// summary is stored beside the version. That one has no checksum, so that version 1 can read it.
type summary struct {
	Version int              `json:"version"`
	Totals  map[string]total `json:"totals"` // by top-level bucket
}

var (
	summaryKey  = []byte("summary")
	metaPathSum = extend(0, []byte(metaBucket))
)

func encodeSummary(totals map[string]total) []byte {
	data, _ := json.Marshal(summary{Version: Version, Totals: totals}) // which holds only numbers
	return addChecksum(metaPathSum, summaryKey, data)
}

func decodeSummary(stored []byte) (s summary, err error) {
	data, err := stripChecksum(metaPathSum, summaryKey, stored)
	if err != nil {
		return s, err
	}
	err = json.Unmarshal(data, &s)
	return s, err
}
