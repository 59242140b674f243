package replay

import (
	"fmt"
	"strings"
)

// A gzip file can unpack to a thousand times its size, so everything that is read has a limit.
const (
	maxFileBytes    = 1 << 30   // of JSON, once it is unpacked
	maxResultBytes  = 4 << 20   // of one result or other field, which is the most that is held at once
	maxWordBytes    = 1 << 10   // of a name, or of a parameter's value, which every trial repeats
	maxProblemBytes = 16 << 10  // which is part of a key in the store
	maxResults      = 2_000_000 // of all the files that are loaded together
	maxMemory       = 512 << 20 // likewise
)

// About how many bytes of memory each thing takes, with its part in the space that is built from it.
const (
	recordingCost = 8 << 10
	paramCost     = 512
	resultCost    = 128
	cellCost      = 16 // one parameter of one result
	problemCost   = 32 // a byte of a problem's text
	valueCost     = 96 // a value or message that is new, besides its text
)

// budget counts what the recordings of one Load keep.
type budget struct {
	results int
	memory  int
}

func (b *budget) spend(bytes int) error {
	b.memory += bytes
	if b.memory > maxMemory {
		return fmt.Errorf("the recordings need more than the limit of %d MiB of memory", maxMemory>>20)
	}
	return nil
}

func (b *budget) spendOnResult(params int) error {
	b.results++
	if b.results > maxResults {
		return fmt.Errorf("the recordings have more than the limit of %d results", maxResults)
	}
	return b.spend(resultCost + params*cellCost)
}

// keepWord returns a copy of a name or value. The original is a slice of all the text around it,
// which it would keep alive.
func (b *budget) keepWord(word string) (string, error) {
	if len(word) > maxWordBytes {
		return "", fmt.Errorf("%.20q... is longer than the limit of %d bytes", word, maxWordBytes)
	}
	return strings.Clone(word), b.spend(len(word))
}
