package importer

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lacuna/lacuna/api"
)

// readMem0 reads a memory as mem0's get_all returns it. Its id becomes the
// name, so importing it again adds nothing, and the fields that lacuna has no
// place for are kept as provenance.
func (r *reader) readMem0(o object) {
	var m struct {
		ID         string                    `json:"id"`
		Memory     string                    `json:"memory"`
		UserID     jsontext.Value            `json:"user_id"`
		RunID      jsontext.Value            `json:"run_id"`
		Categories []string                  `json:"categories"`
		Metadata   jsontext.Value            `json:"metadata"`
		CreatedAt  jsontext.Value            `json:"created_at"`
		Expiration string                    `json:"expiration_date"`
		Rest       map[string]jsontext.Value `json:",embed"`
	}
	if !r.unmarshal(o, &m) {
		return
	}
	d := api.Draft{Text: m.Memory, Thread: spelling(m.RunID), Tags: m.Categories, Source: "mem0", Metadata: orAbsent(m.Metadata)}
	if m.ID != "" {
		d.Name = "mem0:" + m.ID
	}
	if user := spelling(m.UserID); user != "" {
		d.Subjects = []string{user}
	}
	if len(m.Rest) > 0 {
		var err error
		if d.Provenance, err = json.Marshal(m.Rest, json.Deterministic(true)); err != nil {
			r.faultf(o.at, "%v", err)
		}
	}
	if m.Expiration != "" {
		end, err := ParseTime(m.Expiration)
		if err != nil {
			r.faultf(o.at, "expiration_date: %v", err)
		}
		d.TTLSeconds = new(max(1, int64(time.Until(end).Seconds())))
	}
	r.file.memories = append(r.file.memories, memory{at: o.at, ref: m.ID, draft: d, occurred: spelling(m.CreatedAt)})
}
