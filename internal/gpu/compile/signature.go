package compile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
)

// Signature is what a cubin says about how one of its kernels must be launched.
type Signature struct {
	ParamBytes []int // the size of each parameter, in order
	MaxThreads int64 // of a block, from __launch_bounds__; 0 if it has none
}

// A kernel's section .nv.info.SYMBOL is a list of attributes, which `nvdisasm` prints by name. Each
// starts with a format byte, an id byte and 16 bits. Those are its value, or the length of what follows.
const (
	attributeHeader = 4
	formatSized     = 4

	idMaxThreads = 0x05 // EIATTR_MAX_THREADS: x, y and z
	idParam      = 0x17 // EIATTR_KPARAM_INFO: an index, the ordinal, the offset, and the size in the top 14 bits of a word
	idLargeParam = 0x45 // EIATTR_KPARAM_INFO_V2, for over 4 KiB of parameters: the size is the word's low half

	threeWords = 12 // the length of all three
)

// openCubin reads a cubin as the ELF file that it is, but for one field: where ELF has its own
// version, which debug/elf checks, a cubin may have CUDA's.
func openCubin(cubin []byte) (*elf.File, error) {
	const versionAt = 20
	patched := bytes.Clone(cubin)
	if len(patched) >= versionAt+4 {
		binary.LittleEndian.PutUint32(patched[versionAt:], uint32(elf.EV_CURRENT))
	}
	return elf.NewFile(bytes.NewReader(patched))
}

func readSignature(cubin []byte, symbol string) (Signature, error) {
	file, err := openCubin(cubin)
	if err != nil {
		return Signature{}, fmt.Errorf("reading the cubin: %w", err)
	}
	section := file.Section(".nv.info." + symbol)
	if section == nil {
		return Signature{}, fmt.Errorf("the cubin does not describe %s", symbol)
	}
	data, err := section.Data()
	if err != nil {
		return Signature{}, fmt.Errorf("reading the cubin: %w", err)
	}
	var s Signature
	for len(data) >= attributeHeader {
		length := 0
		if data[0] == formatSized {
			length = min(int(binary.LittleEndian.Uint16(data[2:])), len(data)-attributeHeader)
		}
		if length == threeWords {
			s.add(data[1], data[attributeHeader:])
		}
		data = data[attributeHeader+length:]
	}
	return s, nil
}

func (s *Signature) add(id byte, value []byte) {
	word := func(i int) int64 { return int64(binary.LittleEndian.Uint32(value[4*i:])) }
	switch id {
	case idMaxThreads:
		s.MaxThreads = word(0) * word(1) * word(2)
	case idParam:
		s.setParam(int(word(1)&0xFFFF), int(word(2)>>18))
	case idLargeParam:
		s.setParam(int(word(1)&0xFFFF), int(word(2)&0xFFFF))
	}
}

// setParam takes parameters in any order. A cubin lists the last one first.
func (s *Signature) setParam(ordinal, size int) {
	for len(s.ParamBytes) <= ordinal {
		s.ParamBytes = append(s.ParamBytes, 0)
	}
	s.ParamBytes[ordinal] = size
}
