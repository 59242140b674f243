package plan

// The sizes of the arguments that are not scalars.
const (
	PointerBytes   = 8
	TensorMapBytes = 128
)

// Struct is an argument that is passed by value. The bytes between its members are zeros.
type Struct struct {
	Size    int64
	Members []Member
}

// Member is a scalar, an address or a tensor map within a Struct. It is never a Struct itself.
type Member struct {
	Offset int64
	Arg    Arg
}

// Size returns the bytes that an argument takes.
func (a Arg) Size() int64 {
	switch {
	case a.Struct != nil:
		return a.Struct.Size
	case a.Scalar != nil:
		return int64(len(a.Scalar))
	case a.Map != nil:
		return TensorMapBytes
	}
	return PointerBytes
}

// Members returns a struct's members. Any other argument is its own one member.
func (a Arg) Members() []Member {
	if a.Struct != nil {
		return a.Struct.Members
	}
	return []Member{{Arg: a}}
}

// ByteStrides returns how far apart neighbours are in each dimension but the innermost, outermost first.
func (m *TensorMap) ByteStrides() []int64 {
	if len(m.Strides) > 0 {
		return m.Strides
	}
	strides := make([]int64, len(m.Shape)-1)
	stride := m.Type.Size()
	for i := len(strides) - 1; i >= 0; i-- {
		stride *= m.Shape[i+1]
		strides[i] = stride
	}
	return strides
}
