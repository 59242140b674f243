// Package pages reads a bbolt file without trusting it. bbolt follows whatever a page says, so one
// wrong bit can make it skip records, go back a transaction, loop for ever or overwrite a live page.
package pages

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
)

// ErrNoMeta means that neither of the two meta pages is whole, as in a file of another kind.
var ErrNoMeta = errors.New("it has no whole meta page")

// bbolt writes its structs as they lie in memory.
var native = binary.NativeEndian

// A page begins with its number (8 bytes), its kind (2), its count of elements (2), and how many
// more pages it takes (4).
const (
	headerSize   = 16
	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
)

type page []byte

func (p page) number() uint64   { return native.Uint64(p) }
func (p page) kind() uint16     { return native.Uint16(p[8:]) }
func (p page) count() int       { return int(native.Uint16(p[10:])) }
func (p page) overflow() uint64 { return uint64(native.Uint32(p[12:])) }

// meta is what follows the header on pages 0 and 1. Transactions write the two in turn.
type meta struct {
	Magic, Version, PageSize, Flags uint32
	Root, Sequence                  uint64
	Freelist                        uint64
	Pages                           uint64 // in use or free
	Transaction                     uint64
	Checksum                        uint64 // FNV-1a of the fields above
}

func readMeta(file io.ReaderAt, offset int64) (m meta, whole bool) {
	data := make([]byte, binary.Size(m))
	if _, err := file.ReadAt(data, offset+headerSize); err != nil {
		return m, false
	}
	if _, err := binary.Decode(data, native, &m); err != nil {
		return m, false
	}
	sum := fnv.New64a()
	sum.Write(data[:len(data)-8])
	return m, sum.Sum64() == m.Checksum
}

// latestMeta returns the later of the meta pages that are whole.
func latestMeta(file io.ReaderAt) (m meta, bothWhole bool, err error) {
	first, firstWhole := readMeta(file, 0)
	// The page size is that of the machine that made the file, and a damaged first page cannot say it.
	for size := int64(4 << 10); size <= 64<<10; size *= 2 {
		second, whole := readMeta(file, size)
		if !whole || int64(second.PageSize) != size {
			continue
		}
		if firstWhole && first.Transaction > second.Transaction {
			return first, true, nil
		}
		return second, firstWhole, nil
	}
	if !firstWhole {
		return meta{}, false, ErrNoMeta
	}
	return first, false, nil
}

// read returns a page with those that it runs on into.
func (w *walker) read(number uint64) (page, error) {
	if number < 2 || number >= w.meta.Pages {
		return nil, fmt.Errorf("there is no page %d", number)
	}
	size := uint64(w.meta.PageSize)
	p := make(page, size)
	if _, err := w.file.ReadAt(p, int64(number*size)); err != nil {
		return nil, fmt.Errorf("page %d: %w", number, err)
	}
	if p.number() != number || number+p.overflow() >= w.meta.Pages {
		return nil, fmt.Errorf("the header of page %d is garbled", number)
	}
	if p.overflow() == 0 {
		return p, nil
	}
	p = make(page, (1+p.overflow())*size)
	if _, err := w.file.ReadAt(p, int64(number*size)); err != nil {
		return nil, fmt.Errorf("page %d: %w", number, err)
	}
	return p, nil
}

// element is a key with a child page, a value or a bucket.
type element struct {
	key      []byte
	child    uint64 // on a branch page
	value    []byte // on a leaf page
	isBucket bool
}

// Elements follow the header. A branch's holds where its key is (4 bytes), the key's size (4) and a page
// number (8). A leaf's holds its flags, where its key is, the key's size and the value's (4 each).
// Places count from the element's own.
const elementSize = 16

// element returns false for one that points outside the page.
func (p page) element(i int) (element, bool) {
	at := headerSize + i*elementSize
	if at+elementSize > len(p) {
		return element{}, false
	}
	rest := p[at:]
	field := func(n int) int { return int(native.Uint32(rest[4*n:])) }
	if p.kind() == branchPage {
		keyAt, keySize := field(0), field(1)
		if keyAt+keySize > len(rest) {
			return element{}, false
		}
		return element{key: rest[keyAt:][:keySize], child: native.Uint64(rest[8:])}, true
	}
	flags, keyAt, keySize, valueSize := field(0), field(1), field(2), field(3)
	if keyAt < elementSize || keyAt+keySize+valueSize > len(rest) {
		return element{}, false
	}
	return element{key: rest[keyAt:][:keySize], value: rest[keyAt+keySize:][:valueSize], isBucket: flags&1 != 0}, true
}

// freePages returns the numbers on a freelist page.
func (p page) freePages() ([]uint64, bool) {
	const countFollows = 0xFFFF // the count is too large for the header, and is the first number
	list := p[headerSize:]
	count := uint64(p.count())
	if count == countFollows {
		count = native.Uint64(list)
		list = list[8:]
	}
	if p.kind() != freelistPage || count > uint64(len(list)/8) {
		return nil, false
	}
	numbers := make([]uint64, count)
	for i := range numbers {
		numbers[i] = native.Uint64(list[8*i:])
	}
	return numbers, true
}
