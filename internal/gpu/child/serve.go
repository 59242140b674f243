package child

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// roleVariable tells a process that it is a child, and which kind.
const roleVariable = "TUNA_CHILD"

// Copy returns the child that is a copy of this program, and calls Serve with the same role.
func Copy(role string) Program {
	return Program{
		Path:        "/proc/self/exe", // which still works if the binary is replaced during a long run
		Args:        []string{"tuna-" + role},
		Environment: []string{roleVariable + "=" + role, "GOMAXPROCS=2"},
		NewEncoder:  func(w io.Writer) Encoder { return gob.NewEncoder(w) },
		NewDecoder:  func(r io.Reader) Decoder { return gob.NewDecoder(r) },
		LastWords:   firstLine,
	}
}

// firstLine is where Go says why it crashed.
func firstLine(output string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(output), "\n")
	return ": " + line
}

// The descriptors of exec.Cmd's ExtraFiles.
const (
	requestDescriptor = 3
	replyDescriptor   = 4
)

// Serve returns at once unless this process is a child with the given role. If it is, it answers
// requests on the calling goroutine and never returns.
func Serve[Request, Reply any](role string, answer func(Request) Reply) {
	if os.Getenv(roleVariable) != role {
		return
	}
	// A scheduler's SIGTERM reaches every process of a job. The parent decides what to do.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM)
	// Another goroutine reads, so that it sees the parent's end even while an answer hangs.
	requests := make(chan Request)
	go readRequests(requests)
	replies := gob.NewEncoder(os.NewFile(replyDescriptor, "replies"))
	for {
		reply := answer(<-requests)
		exitOn(replies.Encode(reply))
	}
}

func readRequests[Request any](requests chan<- Request) {
	decoder := gob.NewDecoder(os.NewFile(requestDescriptor, "requests"))
	for {
		var request Request
		exitOn(decoder.Decode(&request))
		requests <- request
	}
}

// exitOn ends the process at any error. The end of the requests is the usual way to stop.
func exitOn(err error) {
	if errors.Is(err, io.EOF) {
		syscall.Exit(0)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
}
