package manifest

import (
	"math/bits"

	"github.com/tuna-autotuner/tuna/internal/spec/plan"
	"github.com/tuna-autotuner/tuna/internal/text/yamlnode"
)

const (
	// CUDA 12 aligns CUtensorMap to this, which is all that the hardware needs. CUDA 13 aligns it to 128.
	tensorMapAlignment = 64
	// A launch's arguments may take this many bytes in all.
	maxArgumentBytes = 32764
)

// structure is a struct that is passed by value, laid out as C does. Those nested in it are
// flattened, so no member is a struct itself.
type structure struct {
	members   []member
	size      int64
	alignment int64
}

type member struct {
	offset int64
	value  argument
}

// structArgument reads {struct: [...], align: N}. The alignment is C++'s alignas, and also makes a
// struct stand for a vector type such as float4.
func (l *loader) structArgument(list, align yamlnode.Node) argument {
	s := &structure{alignment: l.positive(align, 1)}
	if bits.OnesCount64(uint64(s.alignment)) != 1 || s.alignment > maxArgumentBytes {
		l.fail(align, "an alignment is a power of two, such as 16")
		s.alignment = 1
	}
	if !list.IsList() || len(list.Items()) == 0 {
		l.fail(list, "a struct is a list of its members, such as [x, {i32: n}]")
	}
	for _, n := range list.Items() {
		// YAML's aliases could otherwise make a few lines into millions of members.
		if s.size > maxArgumentBytes {
			break
		}
		s.add(l.argument(n).asStructure())
	}
	s.size = roundUp(s.size, s.alignment)
	if s.size > maxArgumentBytes {
		l.fail(list, "a launch's arguments may take %d bytes", maxArgumentBytes)
	}
	return argument{structure: s}
}

// add puts the members of inner at the next offset that suits its alignment.
func (s *structure) add(inner *structure) {
	start := roundUp(s.size, inner.alignment)
	for _, m := range inner.members {
		s.members = append(s.members, member{offset: start + m.offset, value: m.value})
	}
	s.size = start + inner.size
	s.alignment = max(s.alignment, inner.alignment)
}

func roundUp(n, step int64) int64 { return (n + step - 1) / step * step }

// asStructure treats any argument that is not a struct as a struct of one member.
func (a argument) asStructure() *structure {
	if a.structure != nil {
		return a.structure
	}
	s := &structure{members: []member{{value: a}}, size: plan.PointerBytes, alignment: plan.PointerBytes}
	switch {
	case a.scalarType != "":
		s.size = a.scalarType.Size()
		s.alignment = s.size
	case a.mapType != "":
		s.size = plan.TensorMapBytes
		s.alignment = tensorMapAlignment
	}
	return s
}
