package index

// The weights of the ranking, which docs/recall.md describes.
const (
	keywordWeight = 2.0 // so that a plain match of one word scores about 1
	vectorWeight  = 1.5
	// In a hybrid search, a doc that has no vector yet is taken to be about as
	// near in meaning as it is in words.
	unembeddedBoost = 1.5

	speakerBoost = 1.0 // added to 1, for a speaker whom the query names
	dateBoost    = 2.0 // added to 1, for a date that the query names
	whenBoost    = 0.5 // added to 1, for a doc that tells a time when the query asks for one
	saidScore    = 0.1 // for what a speaker said, when the query is only their name

	// A doc borrows from those within window of it in its thread, but is a
	// candidate only within spread of a doc that is one for its own sake.
	window, spread = 4, 2
	// An answer borrows more from the question just before it.
	questionLoan = 0.75
	// A doc of this many words keeps half of what it borrows, so that "Thanks!"
	// does not ride on its neighbours.
	fillerWords = 4
)

// loans is the share of a match that a doc borrows, by distance.
var loans = [window + 1]float64{1, 0.5, 0.4, 0.3, 0.2}

// A member is a doc that is a candidate or the neighbour of one.
type member struct {
	slot     uint32
	from, to int32 // its shares
	meaning  float64
	ranked   bool
}

// A share is the saturation of one of search.matches in a doc.
type share struct {
	match int32
	value float32
}

// findNamed marks the docs of the speakers whom the query names. A doc with no
// speaker, such as a fact drawn from a conversation, counts if it has the name.
func (s *search) findNamed() {
	for _, term := range s.text.terms {
		if !term.name {
			continue
		}
		s.named = extend(s.named, len(s.allowed))
		s.named.addPostings(s.terms.get(spoken(term.key)))
		for _, p := range s.terms.get(term.key) {
			if slot := p >> countBits; s.traits[slot]&hasSpeaker == 0 {
				s.named.add(slot)
			}
		}
	}
}

func (s *search) bySpeaker(slot uint32) float64 {
	if s.named == nil {
		return 0
	}
	return speakerBoost * float64(s.named[slot/64]>>(slot%64)&1)
}

func (s *search) byDate(slot uint32) float64 {
	boost := 1.0
	if s.text.dates != nil {
		boost += dateBoost * s.text.dates.closeness(s.occurred[slot])
	}
	if s.text.asksWhen && s.traits[slot]&tellsTime != 0 {
		boost *= 1 + whenBoost
	}
	return boost - 1
}

// boost is the factor on a doc's score.
func (s *search) boost(slot uint32) float64 { return (1 + s.bySpeaker(slot)) * (1 + s.byDate(slot)) }

// mostBoost bounds boost.
func (s *search) mostBoost() float64 {
	most := 1.0
	if s.named != nil {
		most *= 1 + speakerBoost
	}
	if s.text.dates != nil {
		most *= 1 + dateBoost
	}
	if s.text.asksWhen {
		most *= 1 + whenBoost
	}
	return most
}

// rank appends the best hits of one index.
func (s *search) rank(hits []Hit, limit int) []Hit {
	w := s.work
	w.reset(len(s.pos))
	s.findNamed()
	seeds := append(s.bestByKeyword(), s.meanings...)
	if s.text.onlyNames {
		first := newTop(s.depth)
		for slot := range s.named.all() {
			if s.allowed.has(slot) {
				first.offer(scored{slot: slot, pos: s.pos[slot]})
			}
		}
		seeds = append(seeds, first.docs...)
	}

	for _, d := range s.meanings {
		m := &w.members[s.member(d.slot)]
		m.meaning = max(m.meaning, d.score)
	}

	best, missed := newTop(limit), make([]float64, len(s.matches))
	for _, seed := range seeds {
		around := s.around(seed.slot)
		for i := range 2*spread + 1 {
			near := (*[2*window + 1]int32)(around[i:])
			if near[window] < 0 || w.members[near[window]].ranked {
				continue
			}
			m := &w.members[near[window]]
			m.ranked = true
			if hit := s.score(near, missed); hit.Score > 0 {
				best.offer(scored{hit.Score, m.slot, hit.Pos})
			}
		}
	}
	for _, d := range best.docs {
		around := s.around(d.slot)
		hits = append(hits, s.score((*[2*window + 1]int32)(around[spread:]), missed))
	}
	return hits
}

// around returns the members on each side of a slot, which is in the middle.
// It has -1 past the ends of the thread and for docs that are not allowed.
func (s *search) around(slot uint32) (out [2*(window+spread) + 1]int32) {
	const middle = window + spread
	out[middle] = s.member(slot)
	prev, next := slot, slot
	for i := 1; i <= middle; i++ {
		if prev != noSlot {
			prev = s.links[prev].prev
		}
		if next != noSlot {
			next = s.links[next].next
		}
		out[middle-i], out[middle+i] = s.member(prev), s.member(next)
	}
	return out
}

// member returns the number of a slot's member, which it makes on first sight.
func (s *search) member(slot uint32) int32 {
	if slot == noSlot || !s.allowed.has(slot) {
		return -1
	}
	w := s.work
	if w.seen[slot] == 0 {
		from := len(w.shares)
		for i := range s.matches {
			if v := s.saturation(i, slot); v > 0 {
				w.shares = append(w.shares, share{int32(i), v})
			}
		}
		w.members = append(w.members, member{slot: slot, from: int32(from), to: int32(len(w.shares))})
		w.seen[slot] = int32(len(w.members))
	}
	return w.seen[slot] - 1
}

// score scores the member in the middle of its window.
//
// Each term, and the meaning, is treated as a chance that the doc is about it.
// A neighbour that has it closes a share of what is left to 1. So neighbours
// add most when they hold the terms that the doc lacks.
func (s *search) score(near *[2*window + 1]int32, missed []float64) Hit {
	w := s.work
	self := &w.members[near[window]]
	for i := range missed {
		missed[i] = 1
	}
	missedMeaning := 1.0
	for i, number := range near {
		if number < 0 || i == window {
			continue
		}
		m := &w.members[number]
		loan := loans[max(i-window, window-i)]
		if i == window-1 && s.traits[m.slot]&asks != 0 {
			loan = questionLoan
		}
		for _, sh := range w.shares[m.from:m.to] {
			missed[sh.match] *= 1 - loan*float64(sh.value)
		}
		missedMeaning *= 1 - loan*m.meaning
	}

	p := Parts{Vector: vectorWeight * self.meaning, Neighbours: vectorWeight * (1 - self.meaning) * (1 - missedMeaning)}
	own := w.shares[self.from:self.to]
	for i := range s.matches {
		var value float64
		if len(own) > 0 && int(own[0].match) == i {
			value, own = float64(own[0].value), own[1:]
		}
		weight := s.text.terms[s.matches[i].term].weight
		p.Keyword += weight * value
		p.Neighbours += weight * (1 - value) * (1 - missed[i])
	}
	slot := self.slot
	words := float64(s.lengths[slot]) + 1
	p.Neighbours *= words / (words + fillerWords + 1)
	if s.hybrid && !s.vectors.has(slot) {
		p.Keyword *= unembeddedBoost
	}

	sum := p.Keyword + p.Vector + p.Neighbours
	p.Speaker = sum * s.bySpeaker(slot)
	if s.text.onlyNames && s.named.has(slot) {
		p.Speaker += saidScore
	}
	sum += p.Speaker
	p.Date = sum * s.byDate(slot)
	return Hit{s.number, s.pos[slot], sum + p.Date, p}
}
