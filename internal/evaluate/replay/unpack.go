package replay

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
)

// unpacked is a file's text, up to the limit.
type unpacked struct {
	source io.Reader
	size   int64
}

// unpack returns the text of a file, gzipped or not.
func unpack(file io.Reader) (*unpacked, error) {
	const gzipMagic = "\x1f\x8b"
	buffered := bufio.NewReader(file)
	if start, _ := buffered.Peek(len(gzipMagic)); string(start) != gzipMagic {
		return &unpacked{source: buffered}, nil
	}
	unzipped, err := gzip.NewReader(buffered)
	return &unpacked{source: unzipped}, err
}

func (u *unpacked) Read(p []byte) (int, error) {
	n, err := u.source.Read(p)
	u.size += int64(n)
	if u.size > maxFileBytes {
		return 0, fmt.Errorf("it is larger than the limit of %d MiB, once it is unpacked", maxFileBytes>>20)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return n, io.EOF // the gzip stream is cut short, and the JSON in it may or may not be
	}
	return n, err
}

// checkSize refuses a file that is past the limit in a second or two, where parsing up to the limit
// could take a minute. A pipe can be read only once, so it meets the limit while it is parsed.
func checkSize(file *os.File) error {
	const bestCompression = 1032 // that deflate can reach
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() < maxFileBytes/bestCompression {
		return err
	}
	text, err := unpack(io.NewSectionReader(file, 0, info.Size()))
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, text)
	return err
}
