package program

import (
	"encoding/json"
	"path/filepath"
	"syscall"

	"github.com/tuna-autotuner/tuna/internal/gpu/interpreter"
	"github.com/tuna-autotuner/tuna/internal/spec/rules"
	"github.com/tuna-autotuner/tuna/paramstore/parammap"
)

// Winners returns a map's entries for recorded launches. The program itself finds out which are stale.
func Winners(m *parammap.Map) []parammap.Entry {
	winners := []parammap.Entry{}
	for _, e := range m.Entries {
		// A provisional one has never been timed beside the program's own config, and so may be slower.
		if rules.IsRecorded(e.Kernel) && !e.Replayed && !e.Provisional {
			winners = append(winners, e)
		}
	}
	return winners
}

// Become replaces this process with the command, so that its signals and its exit status are the command's own.
func Become(command []string, winners []parammap.Entry) error {
	const name = "winners.json"
	text, err := json.Marshal(winners)
	if err != nil {
		return err
	}
	folder, err := interpreter.Unpack(map[string][]byte{name: text})
	if err != nil {
		return err
	}
	cmd, err := hooked(command, winnersVariable, filepath.Join(folder, name))
	if err != nil {
		return err
	}
	return syscall.Exec(cmd.Path, cmd.Args, cmd.Env)
}
