package shutdown

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitOut_EndsWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var saves tracker
		_ = saves.run(func() error { return nil })
		start := time.Now()
		saves.waitOut(grace)
		if took := time.Since(start) + farewellTime; took >= time.Second {
			t.Errorf("it took %v", took)
		}
	})
}

// What a tune measured during one slow commit goes into the next, so both must finish.
func TestWaitOut_OutlastsSlowSaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var saves tracker
		saved := 0
		go func() {
			for range 2 {
				time.Sleep(100 * time.Millisecond)
				_ = saves.run(func() error {
					time.Sleep(3 * time.Second)
					saved++
					return nil
				})
			}
		}()
		saves.waitOut(grace)
		if saved != 2 {
			t.Errorf("only %d saves had finished", saved)
		}
	})
}
