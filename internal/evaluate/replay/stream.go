package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// stream reads a file's JSON a piece at a time, so that memory does not grow with its text.
type stream struct {
	*jsontext.Decoder
	text      io.Reader
	bytesRead int64 // of text, by the decoder
	linesRead int
	err       error // why text ended, if it was not read to its end
}

func newStream(file io.Reader) (*stream, error) {
	text, err := unpack(file)
	if err != nil {
		return nil, err
	}
	s := &stream{text: transform.NewReader(text, transform.Chain(unicode.BOMOverride(transform.Nop), &lenient{}))}
	// Checking for repeated names would mean remembering every key of a cache.
	s.Decoder = jsontext.NewDecoder(s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return s, nil
}

// Read feeds the decoder, which asks for more only while the value that it is reading is incomplete.
func (s *stream) Read(p []byte) (int, error) {
	if s.bytesRead-s.InputOffset() > maxResultBytes {
		s.err = fmt.Errorf("a result or field is larger than the limit of %d MiB", maxResultBytes>>20)
		return 0, s.err
	}
	n, err := s.text.Read(p)
	s.bytesRead += int64(n)
	s.linesRead += bytes.Count(p[:n], []byte("\n"))
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// value reads the next value whole.
func (s *stream) value() (gjson.Result, error) {
	text, err := s.ReadValue()
	return gjson.ParseBytes(text), err
}

// eachMember calls visit for each member of the object or list that comes next. visit must read
// or skip one value. A list's members have no name.
func (s *stream) eachMember(visit func(name string) error) error {
	opening, err := s.ReadToken()
	if err != nil {
		return err
	}
	isObject := opening.Kind() == '{'
	for s.PeekKind() != '}' && s.PeekKind() != ']' {
		name := ""
		if isObject {
			token, err := s.ReadToken()
			if err != nil {
				return err
			}
			name = token.String()
		}
		if err := visit(name); err != nil {
			return err
		}
	}
	_, err = s.ReadToken()
	return err
}

// eachResult passes each member of the object or list that comes next to add.
func (s *stream) eachResult(add func(key string, result gjson.Result) error) error {
	number := 0
	return s.eachMember(func(key string) error {
		number++
		result, err := s.value()
		if err != nil {
			return err
		}
		if err := add(key, result); err != nil {
			return fmt.Errorf("result %d: %w", number, err)
		}
		return nil
	})
}

// end takes the error with which reading stopped, if any, and says how the file ended. Kernel Tuner
// appends to its cache as it goes, so a run that was killed leaves one that is cut short.
func (s *stream) end(err error) (cutShort bool, _ error) {
	var syntax *jsontext.SyntacticError
	switch {
	case s.err != nil:
		return false, s.err
	case err == nil:
		_, err = io.Copy(io.Discard, s.text) // gzip's checksum comes last
		return false, err
	case errors.Is(err, io.EOF):
		return false, errors.New("the file is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return true, nil
	case errors.As(err, &syntax):
		return false, fmt.Errorf("line %d is not JSON: %w", s.lineAt(syntax.ByteOffset), syntax.Err)
	}
	return false, err
}

// lineAt counts back from the end of what the decoder has read ahead.
func (s *stream) lineAt(offset int64) int {
	ahead := s.UnreadBuffer()
	afterOffset := ahead[max(int64(len(ahead))-(s.bytesRead-offset), 0):]
	return 1 + s.linesRead - bytes.Count(afterOffset, []byte("\n"))
}
