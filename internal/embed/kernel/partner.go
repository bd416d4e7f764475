package kernel

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A partner that gets no work for this long leaves. The machine is then busy,
// and it may be polling on the core that the work needs.
const patience = 200 * time.Microsecond

// A partner takes panels off a product. It polls, since waking a goroutine
// takes about as long as a query's whole product. Nobody waits for it to
// start, and the result is the same to the bit whoever does which panel.
type partner struct {
	offer     atomic.Pointer[product]
	dismissed atomic.Bool
}

// Share has a second goroutine help with each Apply on s, until stop is
// called. That keeps a core busy, so it is for when one is spare.
func (s *Scratch) Share() (stop func()) {
	other := new(partner)
	s.partner = other
	go func() {
		var t tile
		for last := time.Now(); !other.dismissed.Load() && time.Since(last) < patience; {
			if p := other.offer.Swap(nil); p != nil {
				p.work(&t, p.out-Width, -Width)
				last = time.Now()
			}
			runtime.Gosched()
		}
	}()
	return func() {
		other.dismissed.Store(true)
		s.partner = nil
	}
}
