package store

// The kinds of tie.
const (
	Derived  = "derived"
	Corrects = "corrects"
	Promoted = "promoted"
)

// Tie says that Memory is derived from, corrects or is a promoted copy of Origin.
type Tie struct{ Origin, Kind, Memory string }

// Ties returns the ties that leave these memories.
func (r Reader) Ties(origins []string) ([]Tie, error) {
	return all(r, readTie, `SELECT origin, kind, memory FROM ties WHERE origin = ANY(?) ORDER BY origin, kind, memory`, origins)
}

// TiesOf returns the ties of one kind that leave these memories.
func (r Reader) TiesOf(kind string, origins []string) ([]Tie, error) {
	return all(r, readTie, `SELECT origin, kind, memory FROM ties WHERE origin = ANY(?) AND kind = ? ORDER BY origin, memory`, origins, kind)
}

func readTie(scan scanner) (t Tie, err error) {
	err = scan(&t.Origin, &t.Kind, &t.Memory)
	return t, err
}

func (tx Tx) addTies(m *Memory) error {
	ties := []Tie{{m.Corrects, Corrects, m.ID}, {m.PromotedFrom, Promoted, m.ID}}
	for _, source := range m.DerivedFrom {
		ties = append(ties, Tie{source, Derived, m.ID})
	}
	for _, t := range ties {
		if t.Origin == "" {
			continue
		}
		if err := tx.conn.exec(`INSERT INTO ties (origin, kind, memory) VALUES (?, ?, ?)`, t.Origin, t.Kind, t.Memory); err != nil {
			return err
		}
	}
	return nil
}

// SourceCount returns how many sources a memory has left.
func (r Reader) SourceCount(memory string) (int, error) {
	sources, err := all(r, value[string], `SELECT origin FROM ties WHERE memory = ? AND kind = ?`, memory, Derived)
	return len(sources), err
}
