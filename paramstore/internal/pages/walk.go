package pages

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Path is the names of nested buckets, outermost first.
type Path [][]byte

// Visitor is told what a walk finds.
type Visitor struct {
	Enters func(topBucket string) bool
	Record func(path Path, key, value []byte)
	Damage func(path Path, cause error)
}

// Walk visits every record that can be reached, in order, and goes on past any damage.
func Walk(file io.ReaderAt, v Visitor) error {
	m, bothWhole, err := latestMeta(file)
	if err != nil {
		return err
	}
	if !bothWhole {
		v.Damage(nil, errors.New("a meta page is garbled, so the last commit may be lost"))
	}
	w := walker{Visitor: v, file: file, meta: m, visited: map[uint64]bool{}, claimed: map[uint64]bool{}}
	w.walkPage(nil, m.Root, keyRange{})
	w.checkFreelist()
	return nil
}

type walker struct {
	Visitor
	file    io.ReaderAt
	meta    meta
	visited map[uint64]bool
	claimed map[uint64]bool // also the pages that others run on into, and the free ones
}

// keyRange is what a branch says of a child: its very first key, and one above all of them. Either may be nil.
type keyRange struct{ first, limit []byte }

func (w *walker) walkPage(path Path, number uint64, keys keyRange) {
	if w.visited[number] {
		w.Damage(path, fmt.Errorf("page %d is reached twice", number))
		return
	}
	w.visited[number] = true
	p, err := w.read(number)
	if err != nil {
		w.Damage(path, err)
		return
	}
	w.claim(path, number, 1+p.overflow())
	w.walkElements(path, p, keys)
}

// claim checks that pages have only one use.
func (w *walker) claim(path Path, first, count uint64) {
	for number := first; number-first < count; number++ {
		if number < 2 || number >= w.meta.Pages || w.claimed[number] {
			w.Damage(path, fmt.Errorf("page %d has two uses, or does not exist", number))
			return
		}
		w.claimed[number] = true
	}
}

func (w *walker) walkElements(path Path, p page, keys keyRange) {
	if p.kind() != leafPage && (p.kind() != branchPage || p.count() == 0) {
		w.Damage(path, errors.New("a page is of the wrong kind"))
		return
	}
	var elements []element
	for i := range p.count() {
		if e, inside := p.element(i); inside {
			elements = append(elements, e)
		}
	}
	if len(elements) != p.count() || !inOrder(elements, keys) {
		w.Damage(path, errors.New("a page's keys are garbled"))
	}
	for i, e := range elements {
		switch {
		case p.kind() == branchPage:
			child := keyRange{first: e.key, limit: keys.limit}
			if i+1 < len(elements) {
				child.limit = elements[i+1].key
			}
			w.walkPage(path, e.child, child)
		case e.isBucket:
			w.walkBucket(append(slices.Clip(path), e.key), e.value)
		default:
			w.Record(path, e.key, e.value)
		}
	}
}

// inOrder reports whether a search, or a write, would find each key where it is.
func inOrder(elements []element, keys keyRange) bool {
	if len(elements) == 0 {
		return keys.first == nil
	}
	for i := 1; i < len(elements); i++ {
		if bytes.Compare(elements[i-1].key, elements[i].key) >= 0 {
			return false
		}
	}
	first := elements[0].key
	last := elements[len(elements)-1].key
	return (keys.first == nil || bytes.Equal(first, keys.first)) && (keys.limit == nil || bytes.Compare(last, keys.limit) < 0)
}

// walkBucket reads a bucket's value: its root page (8 bytes) and its sequence (8). A small bucket has
// no root, and its one leaf follows.
func (w *walker) walkBucket(path Path, value []byte) {
	const leafAt = 16
	switch {
	case !w.Enters(string(path[0])):
	case len(value) >= leafAt && native.Uint64(value) != 0:
		w.walkPage(path, native.Uint64(value), keyRange{})
	case len(value) >= leafAt+headerSize && page(value[leafAt:]).kind() == leafPage:
		w.walkElements(path, value[leafAt:], keyRange{})
	default:
		w.Damage(path, errors.New("a bucket is garbled"))
	}
}

// checkFreelist finds a page in use that the next write would take for free.
func (w *walker) checkFreelist() {
	p, err := w.read(w.meta.Freelist)
	if err != nil {
		w.Damage(nil, err)
		return
	}
	w.claim(nil, w.meta.Freelist, 1+p.overflow())
	free, whole := p.freePages()
	if !whole {
		w.Damage(nil, errors.New("the list of free pages is garbled"))
	}
	for _, number := range free {
		w.claim(nil, number, 1)
	}
}
