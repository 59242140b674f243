package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/text/printable"
)

// readArray returns the elements in a .npy or raw file, which must be exactly the buffer's.
func readArray(path string, raw bool, b plan.Buffer, shape []int64) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !raw {
		data, err = npyElements(data, b, shape)
		if err != nil {
			return nil, printable.Errorf("%s %w", path, err)
		}
	}
	if int64(len(data)) != b.Bytes() {
		return nil, printable.Errorf("%s holds %d elements, and %s needs %d", path, int64(len(data))/b.Type.Size(), b.Name, b.Count)
	}
	return data, nil
}

// npyElements checks a .npy file's header and returns what follows it. Its errors follow the file's name.
func npyElements(data []byte, b plan.Buffer, shape []int64) ([]byte, error) {
	file := bytes.NewReader(data)
	array := readNpyHeader(file)
	if array == nil {
		return nil, errors.New("is not a .npy file as numpy.save writes them, or is cut short")
	}
	header := array.Header.Descr
	gotType := strings.Trim(header.Type, "'")
	wantType := numpyType(b.Type)
	// A flat array fits any shape of as many elements, and so does a flat buffer.
	eitherFlat := len(header.Shape) <= 1 || len(shape) <= 1
	sameShape := slices.EqualFunc(header.Shape, shape, func(a int, b int64) bool { return int64(a) == b })
	switch {
	case gotType != "<"+wantType && gotType != "|"+wantType: // little-endian, or single bytes
		return nil, fmt.Errorf("holds %s, and %s needs <%s: convert it with astype", gotType, b.Name, wantType)
	case header.Fortran:
		return nil, errors.New("is in Fortran order: save numpy.ascontiguousarray of it")
	case !eitherFlat && !sameShape:
		return nil, fmt.Errorf("has shape %v, and %s needs %v", header.Shape, b.Name, shape)
	}
	return io.ReadAll(file)
}

// numpyType spells a type as NumPy does: its kind, then its bytes.
func numpyType(t plan.Type) string {
	if t == "bf16" || t.IsFP8() { // NumPy has none, so those arrive as integers of their width
		return fmt.Sprint("u", t.Size())
	}
	return fmt.Sprintf("%c%d", t[0], t.Size())
}

// readNpyHeader returns nil for a header that is damaged, on some of which the library panics.
func readNpyHeader(file io.Reader) (array *npy.Reader) {
	defer func() { _ = recover() }()
	array, _ = npy.NewReader(file)
	return array
}
