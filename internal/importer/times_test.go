package importer

import (
	"cmp"
	"strings"
	"testing"
	"time"
)

var spellings = map[string]string{
	"2026-01-31T09:05:00+01:00":       "2026-01-31T08:05:00Z",
	"2026-01-31t09:05:07.25z":         "2026-01-31T09:05:07.25Z",
	"2026-01-31 09:05:07.123456+00":   "2026-01-31T09:05:07.123456Z",
	"2026-01-31 09:05:07 -0330":       "2026-01-31T12:35:07Z",
	"2026-01-31 09:05:07 +0000 UTC":   "2026-01-31T09:05:07Z",
	"2026-01-31T09:05":                "2026-01-31T09:05:00Z",
	"2026/1/2":                        "2026-01-02T00:00:00Z",
	"20260102":                        "2026-01-02T00:00:00Z",
	"31/01/2026 12:00 AM":             "2026-01-31T00:00:00Z",
	"1/31/2026, 12:30:00\u202fp.m.":   "2026-01-31T12:30:00Z",
	"31. 1. 2026":                     "2026-01-31T00:00:00Z",
	"02-02-2026":                      "2026-02-02T00:00:00Z",
	"2-Jan-26":                        "2026-01-02T00:00:00Z",
	"SEPT. 3rd, 2026 at 1:05pm":       "2026-09-03T13:05:00Z",
	"Saturday, 1 August 2026":         "2026-08-01T00:00:00Z",
	"Sat, 31 Jan 2026 09:05:07 GMT":   "2026-01-31T09:05:07Z",
	"Sat, 31 Jan 2026 09:05:07 +0200": "2026-01-31T07:05:07Z",
	"1769850000.5":                    "2026-01-31T09:00:00.5Z",
	"1769850000500":                   "2026-01-31T09:00:00.5Z",

	"01/02/2026":           "more than one date",
	"31/01/26":             "more than one date",
	"46053.375":            "spreadsheet's day number",
	"2026-02-30":           "not a date",
	"31/31/2026":           "not a date",
	"2026-01-31 24:30":     "not a date",
	"2026-01-31 13:00 pm":  "not a date",
	"2026-01-31 09:00 CST": "not a date",
	"Jan 2026":             "not a date",
	"2026":                 "not a date",
	"yesterday":            "not a date",
}

func TestParseTime(t *testing.T) {
	for text, want := range spellings {
		parsed, err := ParseTime(text)
		got := parsed.UTC().Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestOrderAndZone(t *testing.T) {
	for _, c := range []struct {
		dates string
		Options
		want string
	}{
		{"01/02/2026\n13/02/2026", Options{}, "2026-02-01T00:00"},
		{"01/02/2026\n02/13/2026", Options{}, "2026-01-02T00:00"},
		{"01/02/03", Options{DateOrder: DayFirst}, "2003-02-01T00:00"},
		{"01/02/03", Options{DateOrder: MonthFirst}, "2003-01-02T00:00"},
		{"01/02/03", Options{DateOrder: YearFirst}, "2001-02-03T00:00"},
		{"2026-01-02 09:00", Options{DateOrder: DayFirst, Zone: time.FixedZone("", 3600)}, "2026-01-02T08:00"},
		{"2026-01-02 09:00Z", Options{Zone: time.FixedZone("", 3600)}, "2026-01-02T09:00"},
	} {
		got, _, _ := strings.Cut(drafts(t, "text,date\nx,"+strings.ReplaceAll(c.dates, "\n", "\nx,"), c.Options), "\n")
		if !strings.Contains(got, c.want) {
			t.Errorf("%q in the order %s: got %s, want %s", c.dates, cmp.Or(c.DateOrder, "of the file"), got, c.want)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseTime(text)
		if year := parsed.UTC().Year(); err != nil || year < 0 || year > 9999 {
			return
		}
		if again, err := ParseTime(parsed.UTC().Format("2006-01-02 15:04:05.999999999")); err != nil || !again.Equal(parsed) {
			t.Errorf("%q is %v, which reads back as %v, %v", text, parsed, again, err)
		}
	})
}
