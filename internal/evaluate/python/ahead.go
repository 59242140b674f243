package python

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"time"
)

// offer is a launch that a program which is being recorded will need compiled.
type offer struct {
	Python string `json:"python"`
	Launch launch `json:"launch"`
}

// CompileOffers compiles the launches that appear in a folder, until done is closed. Those that are
// under way then go on until ctx ends, and a backend that is given these compilers waits for them.
func (c *Compilers) CompileOffers(ctx context.Context, folder string, done <-chan struct{}) {
	const interval = 50 * time.Millisecond
	for isLast := false; !isLast; {
		select {
		case <-done:
			isLast = true
		case <-time.After(interval):
		}
		entries, _ := os.ReadDir(folder) // whatever goes wrong here, the tune compiles the launch itself
		for _, entry := range entries {
			c.takeOffer(ctx, filepath.Join(folder, entry.Name()))
		}
	}
}

func (c *Compilers) takeOffer(ctx context.Context, file string) {
	if filepath.Ext(file) != ".json" {
		return
	}
	text, _ := os.ReadFile(file)
	var o offer
	if os.Remove(file) != nil || json.Unmarshal(text, &o) != nil {
		return
	}
	if c.idle == nil {
		python, err := findInterpreter(o.Python)
		if err != nil {
			return
		}
		c.start(python)
	}
	go func() { _ = c.compile(ctx, o.Launch) }()
}
