package lacuna

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/index"
)

// normalSubject returns the form in which subjects are compared.
func normalSubject(s string) string { return norm.NFC.String(strings.TrimSpace(s)) }

// labels returns what a filter can ask of this content.
func (c *content) labels() []index.Label {
	labels := make([]index.Label, 0, 3+len(c.Tags)+len(c.Subjects))
	for _, f := range [...][2]string{{"name", c.Name}, {"kind", c.Kind}, {"thread", c.Thread}} {
		if f[1] != "" {
			labels = append(labels, index.NewLabel(f[0], f[1]))
		}
	}
	for _, tag := range c.Tags {
		labels = append(labels, index.NewLabel("tag", tag))
	}
	for _, subject := range c.Subjects {
		labels = append(labels, index.NewLabel("subject", normalSubject(subject)))
	}
	if c.Metadata != nil {
		for name, value := range members(c.Metadata) {
			labels = append(labels, index.NewLabel("metadata", string(encode(name))+string(canonical(value))))
		}
	}
	return labels
}

// newFilter checks a filter of recall or the timeline, and turns it into labels.
func newFilter(f api.Filter, name string) (index.Filter, error) {
	err := firstOf(
		checkString("name", name, maxName), checkString("kind", f.Kind, maxLabel), checkString("thread", f.Thread, maxLabel),
		checkOptionalList("tags", f.Tags, maxLabels), checkLabels("tags", f.Tags, maxLabels),
		checkOptionalList("subjects", f.Subjects, api.MaxBatch), checkLabels("subjects", f.Subjects, api.MaxBatch),
		checkObject("metadata", f.Metadata), checkTime("since", f.Since), checkTime("until", f.Until),
	)
	if err != nil {
		return index.Filter{}, err
	}
	all := content{Name: name, Kind: f.Kind, Thread: f.Thread, Tags: f.Tags, Metadata: object(f.Metadata)}
	filter := index.Filter{All: all.labels()}
	if f.Subjects != nil {
		filter.Any = [][]index.Label{(&content{Subjects: f.Subjects}).labels()}
	}
	if f.Since != nil {
		filter.Since = new(f.Since.UnixMicro())
	}
	if f.Until != nil {
		filter.Until = new(f.Until.UnixMicro())
	}
	return filter, nil
}

func hasLabels(f index.Filter) bool { return len(f.All)+len(f.Any) > 0 }

// passes makes a filter's check on the memory itself, which may be newer than the index.
func (m *memory) passes(f index.Filter) bool {
	if f.Since != nil && m.OccurredAt < *f.Since || f.Until != nil && m.OccurredAt >= *f.Until {
		return false
	}
	if !hasLabels(f) {
		return true
	}
	labels := m.labels()
	has := func(l index.Label) bool { return slices.Contains(labels, l) }
	return !slices.ContainsFunc(f.All, func(l index.Label) bool { return !has(l) }) &&
		!slices.ContainsFunc(f.Any, func(any []index.Label) bool { return !slices.ContainsFunc(any, has) })
}
