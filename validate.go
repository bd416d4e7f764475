package lacuna

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lacuna/lacuna/api"
)

// The limits of fields, in bytes unless they count something else.
const (
	maxText       = 256 << 10
	maxName       = 1 << 10
	maxLabel      = 256
	maxLabels     = 64
	maxSource     = 2 << 10
	maxObject     = 64 << 10
	maxDepth      = 32
	maxDimensions = 4096
	maxTTL        = 36525 * 24 * 60 * 60 // 100 years
	maxQuery      = 8 << 10
	maxResults    = 200
)

// firstOf returns the first error that is not nil.
func firstOf(errs ...error) error { return cmp.Or(errs...) }

// CheckDraft makes the checks of [Engine.Remember] that need no store.
func CheckDraft(d api.Draft) error {
	return firstOf(
		checkOptionalName("space", d.Space),
		checkText("text", d.Text, maxText),
		checkString("name", d.Name, maxName),
		checkString("kind", d.Kind, maxLabel),
		checkString("speaker", d.Speaker, maxLabel),
		checkString("thread", d.Thread, maxLabel),
		checkLabels("subjects", d.Subjects, maxLabels),
		checkLabels("tags", d.Tags, maxLabels),
		checkString("source", d.Source, maxSource),
		checkObject("metadata", d.Metadata),
		checkObject("provenance", d.Provenance),
		checkRange("importance", valueOr(d.Importance, 0), 0, 1),
		checkTime("occurred_at", d.OccurredAt),
		checkRange("ttl_seconds", valueOr(d.TTLSeconds, 1), 1, maxTTL),
		checkCount("derived_from", len(d.DerivedFrom), api.MaxBatch),
		checkVector("vector", d.Vector),
	)
}

func checkNewKey(k api.NewKey) error {
	err := firstOf(checkName("name", k.Name), checkList("grants", len(k.Grants), api.MaxBatch))
	if k.Name == owner.Name || k.Name == system.Name {
		err = api.Invalid.Errorf("name %s is reserved; choose another", k.Name)
	}
	for _, g := range k.Grants {
		err = firstOf(err, checkList("grants.spaces", len(g.Spaces), api.MaxBatch), checkList("grants.ops", len(g.Ops), api.MaxBatch))
		for _, pattern := range g.Spaces {
			if pattern != "*" {
				err = firstOf(err, checkName("grants.spaces", strings.TrimSuffix(pattern, "*")))
			}
		}
		for _, op := range g.Ops {
			err = firstOf(err, checkOneOf("grants.ops", op, allOps...))
		}
	}
	return err
}

const nameRule = `[a-z0-9][a-z0-9._:-]{0,127}`

var nameForm = regexp.MustCompile(`^` + nameRule + `$`)

// checkName checks the name of a space or key.
func checkName(field, name string) error {
	if !nameForm.MatchString(name) {
		return api.Invalid.Errorf("%s must match %s", field, nameRule)
	}
	return nil
}

func checkOptionalName(field, name string) error {
	if name == "" {
		return nil
	}
	return checkName(field, name)
}

func checkNames(field string, names []string) error {
	err := checkOptionalList(field, names, api.MaxBatch)
	for _, name := range names {
		err = firstOf(err, checkName(field, name))
	}
	return err
}

func checkString(field, s string, limit int) error {
	switch {
	case len(s) > limit:
		return api.Invalid.Errorf("%s has %d bytes, and the limit is %d", field, len(s), limit)
	case !utf8.ValidString(s):
		return api.Invalid.Errorf("%s is not UTF-8", field)
	}
	return nil
}

func checkText(field, s string, limit int) error {
	if strings.TrimSpace(s) == "" {
		return api.Invalid.Errorf("%s must not be missing or blank", field)
	}
	return checkString(field, s, limit)
}

func checkLabels(field string, labels []string, limit int) error {
	err := checkCount(field, len(labels), limit)
	for i := 0; err == nil && i < len(labels); i++ {
		err = checkText("an item of "+field, labels[i], maxLabel)
	}
	return err
}

func checkCount(field string, n, limit int) error {
	if n > limit {
		return api.Invalid.Errorf("%s has %d items, and the limit is %d", field, n, limit)
	}
	return nil
}

func checkList(field string, n, limit int) error {
	if n == 0 {
		return api.Invalid.Errorf("%s must not be empty", field)
	}
	return checkCount(field, n, limit)
}

// checkOptionalList refuses an empty list, which must never come to mean everything.
func checkOptionalList[T any](field string, list []T, limit int) error {
	if list == nil {
		return nil
	}
	return checkList(field, len(list), limit)
}

func checkRange[T int | int64 | float64](field string, v, low, high T) error {
	if v >= low && v <= high { // false for NaN
		return nil
	}
	return api.Invalid.Errorf("%s must be from %v to %v", field, low, high)
}

func checkOneOf[T ~string](field string, v T, allowed ...T) error {
	if !slices.Contains(allowed, v) {
		return api.Invalid.Errorf("%s must be one of %v", field, allowed)
	}
	return nil
}

func checkTime(field string, t *api.Time) error {
	if t != nil && (t.UTC().Year() < 1 || t.UTC().Year() > 9999) {
		return api.Invalid.Errorf("%s must be in the years 1 to 9999", field)
	}
	return nil
}

func checkVector(field string, v []float32) error {
	if v == nil {
		return nil
	}
	var norm float64
	for _, x := range v {
		norm += float64(x) * float64(x)
	}
	if len(v) > 0 && (norm == 0 || math.IsNaN(norm) || math.IsInf(norm, 0)) {
		return api.Invalid.Errorf("%s must hold finite numbers, not all zero", field)
	}
	return checkList(field, len(v), maxDimensions)
}

// checkObject checks a JSON object. Its size is measured without white space.
func checkObject(field string, raw []byte) error {
	if raw == nil || string(bytes.Trim(raw, " \t\r\n")) == "null" {
		return nil
	}
	errObject := api.Invalid.Errorf("%s must be one JSON object, in UTF-8, with no member twice", field)
	if jsontext.Value(raw).Kind() != '{' {
		return errObject
	}
	if size := len(object(raw)); size > maxObject {
		return api.Invalid.Errorf("%s has %d bytes, and the limit is %d", field, size, maxObject)
	}
	for dec := jsontext.NewDecoder(bytes.NewBuffer(raw)); ; {
		if _, err := dec.ReadToken(); err != nil {
			return errObject
		}
		if dec.StackDepth() > maxDepth {
			return api.Invalid.Errorf("%s is nested more than %d deep", field, maxDepth)
		}
		if dec.StackDepth() == 0 {
			if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
				return errObject
			}
			return nil
		}
	}
}
