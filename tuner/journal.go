package tuner

import (
	"sync"
	"time"

	"github.com/tuna-autotuner/tuna/internal/shutdown"
	"github.com/tuna-autotuner/tuna/paramstore"
)

// commitEvery bounds what a SIGKILL can cost, and leaves the store free for readers in between.
const commitEvery = 100 * time.Millisecond

// journal gathers the updates of all problems into few commits, since each waits for the disk.
type journal struct {
	store *paramstore.Store
	quit  chan struct{} // closed to stop the commits
	gone  chan struct{} // closed once they have stopped

	adding  sync.Mutex
	updates []paramstore.Update

	writing sync.Mutex
	err     error // the first; nothing is written after it
}

// openJournal starts the commits, and calls failed if one fails.
func openJournal(store *paramstore.Store, failed func(error)) *journal {
	j := &journal{store: store, quit: make(chan struct{}), gone: make(chan struct{})}
	go func() {
		defer close(j.gone)
		for {
			select {
			case <-j.quit:
				return
			case <-time.After(commitEvery):
				if err := j.flush(); err != nil {
					failed(err)
				}
			}
		}
	}()
	return j
}

func (j *journal) add(u paramstore.Update) {
	j.adding.Lock()
	defer j.adding.Unlock()
	// Updates of one problem that follow each other become one, which writes its record once.
	if last := len(j.updates) - 1; last >= 0 && j.updates[last].Problem.Key == u.Problem.Key && j.updates[last].Winner == nil {
		u.Trials = append(j.updates[last].Trials, u.Trials...)
		j.updates = j.updates[:last]
	}
	j.updates = append(j.updates, u)
}

// flush returns once all that was added is on disk.
func (j *journal) flush() error {
	j.writing.Lock()
	defer j.writing.Unlock()
	j.adding.Lock()
	updates := j.updates
	j.updates = nil
	j.adding.Unlock()
	if j.err == nil && len(updates) > 0 {
		j.err = shutdown.Saving(func() error { return j.store.Commit(updates...) })
	}
	return j.err
}

func (j *journal) close() error {
	close(j.quit)
	<-j.gone
	return j.flush()
}
