package paramstore

import (
	"encoding/binary"
	"fmt"
	"os"

	bolt "go.etcd.io/bbolt"
)

// checkPages finds a page whose header says that it runs past the end of the store. Reading ignores
// that length, but a write frees every page that it covers, which can be billions. The headers are
// not read through bbolt's mapping, since that would make the whole file resident.
func checkPages(tx *bolt.Tx, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	size := int64(tx.DB().Info().PageSize)
	var header [16]byte // the page's number, its kind and count, and how many more pages it takes
	for page, pages := int64(2), tx.Size()/size; page < pages; page++ {
		if _, err := file.ReadAt(header[:], page*size); err != nil {
			return err
		}
		number, more := int64(binary.NativeEndian.Uint64(header[:])), int64(binary.NativeEndian.Uint32(header[12:]))
		if number == page && page+more >= pages {
			return damaged(fmt.Errorf("page %d runs past the end of the file", page))
		}
	}
	return nil
}
