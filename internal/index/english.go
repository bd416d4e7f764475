package index

import "strings"

// stopWords are left out of a query that has any other word. There are at most
// 128, so that a doc's take two words of RAM and no postings. Words that are
// also names or nouns, such as "will", "may" and "us", are not among them.
var stopWords = numbered(`
	a an the this that these those all any both each many more most much other same some such own
	i me my myself we our ours you your yours yourself he him his himself she her hers herself
	it its itself they them their theirs themselves
	what which who whom whose when where why how
	am is are was were be been being have has had having do does did doing
	can could might should would
	and but or nor if because as until while than so
	of at by for with about against between into through during before after above below
	to from up down in out on off over under
	again also here there then just no not only too very`)

// A stopSet has the bit of each stop word in a text.
type stopSet [2]uint64

func (s *stopSet) add(n int)      { s[(n-1)/64] |= 1 << ((n - 1) % 64) }
func (s *stopSet) has(n int) bool { return s[(n-1)/64]>>((n-1)%64)&1 != 0 }

// endings follow an apostrophe, and are no words of their own.
var endings = numbered("s t d m ll re ve")

var months = numbered("january february march april may june july august september october november december")

// timeWords mark a text that says when something happened.
var timeWords = numbered(`
	yesterday today tonight tomorrow ago last next recently since
	weekend week weeks month months year years
	monday tuesday wednesday thursday friday saturday sunday
	january february march april june july august september october november december`)

// irregular maps the forms that a stemmer cannot reach to the plain word. A
// question asks "did she buy" of a memory that says "bought". Forms that are
// as often another word, such as "left" and "rose", are not here.
var irregular = func() map[string]string {
	m := map[string]string{}
	for group := range strings.SplitSeq(`
		become became, begin began begun, break broke broken, bring brought, build built, buy bought,
		catch caught, choose chose chosen, come came, dig dug, draw drew drawn, drink drank drunk,
		drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought,
		find found, fly flew flown, forget forgot forgotten, freeze froze frozen, get got gotten,
		give gave given, go goes went gone, grow grew grown, hang hung, hear heard, hide hid hidden,
		hold held, keep kept, know knew known, learn learnt, lend lent, lose lost, make made,
		mean meant, meet met, pay paid, ride rode ridden, run ran, say said, see saw seen,
		seek sought, sell sold, send sent, shoot shot, show shown, sing sang sung, sleep slept,
		speak spoke spoken, spend spent, stand stood, steal stole stolen, swim swam swum,
		take took taken, teach taught, tell told, think thought, throw threw thrown,
		understand understood, wake woke woken, wear wore worn, win won, write wrote written,
		child children, foot feet, knife knives, man men, mouse mice, person people, tooth teeth,
		wife wives, woman women`, ",") {
		forms := strings.Fields(group)
		for _, form := range forms[1:] {
			m[form] = forms[0]
		}
	}
	return m
}()

// numbered numbers words from 1.
func numbered(words string) map[string]int {
	m := map[string]int{}
	for i, w := range strings.Fields(words) {
		m[w] = i + 1
	}
	return m
}

// asksWhen reports whether the words of a query ask for a time.
func asksWhen(words []string) bool {
	for i := 1; i < len(words); i++ {
		switch words[i-1] {
		case "how":
			if words[i] == "long" {
				return true
			}
		case "what", "which":
			switch words[i] {
			case "year", "month", "day", "date":
				return true
			}
		}
	}
	return len(words) > 0 && words[0] == "when"
}
