package printable

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// Errorf is fmt.Errorf for a message with names in it. Once it is made, a line break in a name cannot
// be told from one in a compiler's log, so strings and Stringers are put on one line here.
func Errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if format == "%s" { // a whole message, made elsewhere
		return err
	}
	message := err.Error()
	for _, arg := range args {
		switch arg.(type) {
		case error:
		case string, fmt.Stringer:
			message = withNamesOnOneLine(message, fmt.Sprint(arg))
		}
	}
	if message == err.Error() {
		return err
	}
	return reworded{message: message, cause: err}
}

type reworded struct {
	message string
	cause   error
}

func (r reworded) Error() string { return r.message }
func (r reworded) Unwrap() error { return r.cause }

// describe returns an error's message, with the paths that package os put there on one line.
func describe(err error) string {
	message := err.Error()
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		message = withNamesOnOneLine(message, cause.Path)
	}
	if cause, ok := errors.AsType[*os.LinkError](err); ok {
		message = withNamesOnOneLine(message, cause.Old, cause.New)
	}
	return message
}

func withNamesOnOneLine(message string, names ...string) string {
	for _, name := range names {
		if strings.ContainsAny(name, "\n\t") { // Text takes out the others
			message = strings.ReplaceAll(message, name, Line(name))
		}
	}
	return message
}
