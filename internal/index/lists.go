package index

// lists maps keys, which are already hashes, to lists of numbers. It stands in
// for a Go map because that leaves copies of removed keys in its memory.
type lists struct {
	table []uint32 // open addressing with linear probing; 1 + an id, or 0
	byID  []list
	free  []uint32 // ids whose lists are empty
	bytes int64    // of the items
}

type list struct {
	key   uint64
	items []uint32
}

// probe returns the cell of the table that holds key or would take it.
func (l *lists) probe(key uint64) int {
	mask := len(l.table) - 1
	i := int(key) & mask
	for l.table[i] != 0 && l.byID[l.table[i]-1].key != key {
		i = (i + 1) & mask
	}
	return i
}

func (l *lists) find(key uint64) (id uint32, ok bool) {
	if len(l.table) == 0 {
		return 0, false
	}
	cell := l.table[l.probe(key)]
	return cell - 1, cell != 0
}

// get returns the list of a key, which is nil if there is none.
func (l *lists) get(key uint64) []uint32 {
	if id, ok := l.find(key); ok {
		return l.byID[id].items
	}
	return nil
}

// obtain returns the id of a key's list. If that is new, the caller must push to it.
func (l *lists) obtain(key uint64) uint32 {
	if id, ok := l.find(key); ok {
		return id
	}
	return l.create(key)
}

// push adds an item to the end of a list, and returns its place there.
func (l *lists) push(id, item uint32) uint32 {
	items := &l.byID[id].items
	l.bytes -= held(*items)
	*items = push(*items, item)
	l.bytes += held(*items)
	return uint32(len(*items) - 1)
}

func (l *lists) create(key uint64) (id uint32) {
	if n := len(l.free); n > 0 {
		id, l.free = l.free[n-1], l.free[:n-1]
	} else {
		if 2*len(l.byID) >= len(l.table) {
			clear(l.table)
			l.table = make([]uint32, max(8, 2*len(l.table)))
			for i := range l.byID {
				l.table[l.probe(l.byID[i].key)] = uint32(i + 1)
			}
		}
		id, l.byID = uint32(len(l.byID)), push(l.byID, list{})
	}
	l.byID[id].key = key
	l.table[l.probe(key)] = id + 1
	return id
}

// pop drops the last item of a list, and its key with the only item.
func (l *lists) pop(id uint32) {
	p := &l.byID[id]
	last := len(p.items) - 1
	p.items[last] = 0
	p.items = p.items[:last]
	if last > 0 {
		return
	}
	// Later keys of the run move up into the gap, so that no mark is needed.
	mask := len(l.table) - 1
	gap := l.probe(p.key)
	for i := (gap + 1) & mask; l.table[i] != 0; i = (i + 1) & mask {
		home := int(l.byID[l.table[i]-1].key) & mask
		if (i-home)&mask >= (i-gap)&mask {
			l.table[gap], gap = l.table[i], i
		}
	}
	l.table[gap] = 0
	l.bytes -= held(p.items)
	*p = list{}
	l.free = append(l.free, id)
}

func (l *lists) size() int64 {
	return l.bytes + held(l.table) + held(l.byID) + held(l.free)
}

func (l *lists) wipe() {
	for _, p := range l.byID {
		clear(p.items)
	}
	clear(l.byID)
	clear(l.table)
	*l = lists{}
}
