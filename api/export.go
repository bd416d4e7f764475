package api

// Export selects what an erasure with the same target and cascade would erase.
type Export struct {
	Target
	Cascade Cascade `json:"cascade,omitzero" enum:"orphaned,all,none"`
}

// Record is all that is kept of one memory: a line of an export.
type Record struct {
	Memory
	Vector       []float32 `json:"vector,omitzero" doc:"The caller's own embedding."`
	Versions     []Version `json:"versions" doc:"Oldest first; the last is the current one."`
	Links        []Link    `json:"links"`
	Changes      []Change  `json:"changes" doc:"Its changes of state, oldest first."`
	SupersededAt *Time     `json:"superseded_at"`
}

// Version is one version of an exported memory.
type Version struct {
	Memory
	Vector []float32 `json:"vector,omitzero"`
}

// Change is a change of a memory's state, such as "pin" or "forget".
type Change struct {
	Time   Time   `json:"time"`
	Action string `json:"action"`
	Actor  string `json:"actor"`
}

// Imported is the outcome of importing records.
type Imported struct {
	Imported []string `json:"imported"`
	Skipped  []string `json:"skipped" doc:"Ids that the store already knows, erased ones too."`
}
