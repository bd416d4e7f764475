package index

import "sort"

const noSlot = ^uint32(0)

// A link is a visible doc's place in its thread.
type link struct {
	thread     uint32 // id in Index.threads, or noSlot
	prev, next uint32 // slots, or noSlot
}

var unlinked = link{noSlot, noSlot, noSlot}

// place returns where a slot is, or belongs, among the slots of a thread.
// Those are in order of time, and then of writing.
func (x *Index) place(slots []uint32, slot uint32) int {
	e := x.entry(slot)
	return sort.Search(len(slots), func(i int) bool { return newestFirst(x.entry(slots[i]), e) <= 0 })
}

func (x *Index) joinThread(slot uint32, key uint64) {
	id := x.threads.obtain(key)
	last := x.threads.push(id, slot)
	slots := x.threads.byID[id].items
	at := x.place(slots[:last], slot)
	copy(slots[at+1:], slots[at:])
	slots[at] = slot

	l := link{id, noSlot, noSlot}
	if at > 0 {
		l.prev = slots[at-1]
		x.links[l.prev].next = slot
	}
	if at < int(last) {
		l.next = slots[at+1]
		x.links[l.next].prev = slot
	}
	x.links[slot] = l
}

func (x *Index) leaveThread(slot uint32) {
	l := x.links[slot]
	if l.thread == noSlot {
		return
	}
	if l.prev != noSlot {
		x.links[l.prev].next = l.next
	}
	if l.next != noSlot {
		x.links[l.next].prev = l.prev
	}
	slots := x.threads.byID[l.thread].items
	at := x.place(slots, slot)
	copy(slots[at:], slots[at+1:])
	x.threads.pop(l.thread)
	x.links[slot] = unlinked
}
