package kernels

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/tuna-autotuner/tuna/internal/expr"
	"github.com/tuna-autotuner/tuna/internal/plan"
)

const maxElements = 1 << 40

func (p *planner) buffer(b buffer) plan.Buffer {
	out := plan.Buffer{Name: b.name, Role: b.role, Type: p.elementType(b.kind), Count: 1, Fill: b.fill, Cold: b.cold, Expect: b.expect}
	shape := p.sizes(b.shape)
	for _, size := range shape {
		if float64(out.Count)*float64(size) > maxElements {
			p.fail(b.shape, "%s would have more than 2^40 elements", b.name)
		}
		out.Count *= size
	}
	if out.Low, out.High = 0, 100; out.Type.IsFloat() {
		out.Low, out.High = -1, 1
	}
	switch {
	case b.role == plan.Counters:
		out.Fill, out.Low, out.High = plan.Uniform, 0, 0
	case b.file.Expr != nil:
		var err error
		out.Fill = plan.Given
		if out.Data, err = readArray(p.value(b.file).(string), b.raw, out, shape); err != nil {
			p.fail(b.file, "%w", err)
		}
	case b.values.Expr != nil:
		p.given(&out, b.values)
	case b.span.Expr != nil:
		span := p.list(b.span)
		if len(span) != 2 {
			p.fail(b.span, "a range is [low, high]")
			break
		}
		out.Low, out.High = p.number(formula{expr.Const(span[0]), b.span.at}, 0), p.number(formula{expr.Const(span[1]), b.span.at}, 0)
		if out.Low > out.High {
			p.fail(b.span, "a range is [low, high]")
		}
	}
	return out
}

// given fills a buffer with one number throughout, or with a list of all its elements.
func (p *planner) given(out *plan.Buffer, f formula) {
	list, isList := p.value(f).([]any)
	if !isList {
		out.Fill, out.Low = plan.Uniform, p.number(f, 0)
		out.High = out.Low
		return
	}
	if int64(len(list)) != out.Count {
		p.fail(f, "%s has %d elements, not %d", out.Name, out.Count, len(list))
	}
	out.Fill = plan.Given
	for _, v := range list {
		out.Data = p.encode(out.Data, out.Type, v, f)
	}
}

// readArray returns the elements in a .npy or raw file, which must be exactly the buffer's.
func readArray(path string, raw bool, b plan.Buffer, shape []int64) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !raw {
		file := bytes.NewReader(data)
		array := readHeader(file)
		if array == nil {
			return nil, fmt.Errorf("%s is not a .npy file as numpy.save writes them, or is cut short", path)
		}
		// NumPy has no bf16, so those arrive as 16-bit integers.
		got, want := array.Header.Descr, fmt.Sprintf("%c%d", b.Type[0], b.Type.Size())
		if b.Type == "bf16" {
			want = "u2"
		}
		got.Type = strings.Trim(got.Type, "'")
		sameShape := slices.EqualFunc(got.Shape, shape, func(a int, b int64) bool { return int64(a) == b })
		switch {
		case got.Type != "<"+want && got.Type != "|"+want:
			return nil, fmt.Errorf("%s holds %s, and %s needs <%s: convert it with astype", path, got.Type, b.Name, want)
		case got.Fortran:
			return nil, fmt.Errorf("%s is in Fortran order: save numpy.ascontiguousarray of it", path)
		case len(got.Shape) > 1 && len(shape) > 1 && !sameShape:
			return nil, fmt.Errorf("%s has shape %v, and %s needs %v", path, got.Shape, b.Name, shape)
		}
		data, _ = io.ReadAll(file)
	}
	if int64(len(data)) != b.Bytes() {
		return nil, fmt.Errorf("%s holds %d elements, and %s needs %d", path, int64(len(data))/b.Type.Size(), b.Name, b.Count)
	}
	return data, nil
}

// readHeader returns nil for a header that is damaged, on some of which the library panics.
func readHeader(file io.Reader) (array *npy.Reader) {
	defer func() { _ = recover() }()
	array, _ = npy.NewReader(file)
	return array
}
