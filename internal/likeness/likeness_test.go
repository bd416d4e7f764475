package likeness

import (
	"fmt"
	"testing"
)

func TestMatch(t *testing.T) {
	var b Builder
	for _, text := range []string{
		"Thanks!",
		"Allergic to penicillin",
		"We talked for an hour, and in the end she said that her brother had been in prison since 2019, which nobody at work knows of so far.",
		"She sold her flat in Porto to pay for the treatment",
		"Write to Ann.Lee@example.com or ring (555-0199-233), in room 12.",
		"彼女は東京の病院で心臓の手術を受けた",
	} {
		b.Add(text)
	}
	for i := range 10 {
		b.Add("The will is kept behind the old clock")
		b.Add(fmt.Sprint("Have a very nice day, ", i))
	}
	m := b.Matcher([]string{"Zoë", "Ada Byron", "山田", "+++"})

	for text, want := range map[string]Kind{
		"ZOE's birthday":                    Mentions,
		"ask ada  byron.":                   Mentions,
		"昨日山田さんに会った":                        Mentions,
		"c+++":                              Mentions,
		"Zoë is allergic to penicillin":     Mentions,
		"Zoey went to Canada Byron told me": None,
		"Byron, Ada":                        None,
		"Ada":                               None,

		"allergic to PENICILLIN.":                                Repeats,
		"Note that her brother had been in prison since spring.": Repeats,
		"So she sold the flat in Porto to pay for treatment":     Repeats,
		"ann.lee@example.com, again":                             Repeats,
		"tel. 555-0199-233":                                      Repeats,
		"彼女は東京の病院で心臓の手術を受けたそうだ":                                  Repeats,
		"A will is kept behind an old clock":                     Repeats, // however many copies are doomed

		"Thanks!":                          None,
		"Have a very nice day off":         None, // too many of the texts say so
		"A flat in Porto is dear":          None,
		"Room 12 has been free since 2019": None,
		"":                                 None,
	} {
		if got := m.Match(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestAShortTextIsFoundInsideALongerOne(t *testing.T) {
	var b Builder
	b.Add("Allergic to penicillin")
	if got := b.Matcher(nil).Match("From the notes: the patient is allergic to penicillin, so avoid it."); got != Repeats {
		t.Errorf("got %s", got)
	}
}

func TestWithNothingToLookForNothingMatches(t *testing.T) {
	if got := new(Builder).Matcher(nil).Match("any text at all, 1234567"); got != None {
		t.Errorf("got %s", got)
	}
}
