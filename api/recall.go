package api

import "encoding/json"

// Query asks for the memories that best match a text, a vector or both.
type Query struct {
	Query     string    `json:"query,omitzero" doc:"Plain text; no character is syntax."`
	Vector    []float32 `json:"vector,omitzero"`
	Space     string    `json:"space,omitzero"`
	Spaces    []string  `json:"spaces,omitzero"`
	Limit     *int      `json:"limit,omitzero" doc:"10 by default, at most 200."`
	AsOf      *Time     `json:"as_of,omitzero" doc:"Answer from the versions and states of that moment."`
	Filter    Filter    `json:"filter,omitzero"`
	MaxTokens *int      `json:"max_tokens,omitzero" doc:"Stop before the result whose text would pass this estimated number of tokens."`
	MinScore  *float64  `json:"min_score,omitzero"`
	Explain   bool      `json:"explain,omitzero" doc:"Give the parts of each score."`
}

// Filter narrows a recall before its limit applies.
type Filter struct {
	Kind     string          `json:"kind,omitzero"`
	Thread   string          `json:"thread,omitzero"`
	Tags     []string        `json:"tags,omitzero" doc:"All of these."`
	Subjects []string        `json:"subjects,omitzero" doc:"Any of these."`
	Metadata json.RawMessage `json:"metadata,omitzero" doc:"Each member must be equal in the memory's metadata."`
	Since    *Time           `json:"since,omitzero" doc:"Inclusive."`
	Until    *Time           `json:"until,omitzero" doc:"Exclusive."`
}

// Result is a recalled memory.
type Result struct {
	Memory  Memory  `json:"memory"`
	Score   float64 `json:"score"`
	Explain *Parts  `json:"explain,omitzero"`
}

// Parts add up to a result's score.
type Parts struct {
	Keyword    float64 `json:"keyword"`
	Vector     float64 `json:"vector"`
	Neighbours float64 `json:"neighbours"`
	Speaker    float64 `json:"speaker"`
	Date       float64 `json:"date"`
}
