// Package clock is the time by which work on a card is planned and given up. Tests put the fake driver's
// virtual time in its place.
package clock

import (
	"context"
	"time"
)

// Now and WithTimeout are as in packages time and context.
var (
	Now         = time.Now
	WithTimeout = context.WithTimeout
)
