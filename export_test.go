package lacuna

// IndexesInRAM returns how many spaces have an index in this process.
func (e *Engine) IndexesInRAM() int {
	e.indexes.mu.Lock()
	defer e.indexes.mu.Unlock()
	return len(e.indexes.bySpace)
}

// IndexHead returns how much of a space's log its index has taken in, without bringing it up to date.
func (e *Engine) IndexHead(space string) int64 {
	e.indexes.mu.Lock()
	x := e.indexes.bySpace[space][0]
	e.indexes.mu.Unlock()
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.head.LogSize
}
