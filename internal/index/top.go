package index

import "math"

// scored is a doc with a score.
type scored struct {
	score     float64
	slot, pos uint32
}

func (a scored) worse(b scored) bool {
	return a.score < b.score || a.score == b.score && a.pos > b.pos
}

// top keeps the k best docs that it is offered, and of equals the first written.
type top struct {
	k     int
	docs  []scored // a heap, with the worst at its root
	floor float64  // the k-th best score, or minus infinity until there are k
}

func newTop(k int) *top {
	return &top{k: k, docs: make([]scored, 0, min(k, 256)), floor: math.Inf(-1)}
}

func (t *top) offer(d scored) {
	if d.score >= t.floor {
		t.insert(d)
	}
}

func (t *top) insert(d scored) {
	i := len(t.docs)
	if i < t.k {
		t.docs = append(t.docs, d)
		for ; i > 0 && d.worse(t.docs[(i-1)/2]); i = (i - 1) / 2 {
			t.docs[i] = t.docs[(i-1)/2]
		}
	} else {
		if !t.docs[0].worse(d) {
			return
		}
		for i = 0; 2*i+1 < t.k; {
			child := 2*i + 1
			if child+1 < t.k && t.docs[child+1].worse(t.docs[child]) {
				child++
			}
			if !t.docs[child].worse(d) {
				break
			}
			t.docs[i], i = t.docs[child], child
		}
	}
	t.docs[i] = d
	if len(t.docs) == t.k {
		t.floor = t.docs[0].score
	}
}
