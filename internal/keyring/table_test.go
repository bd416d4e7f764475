package keyring

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	got, want := newTable(), map[ID]entry{}
	for slot := range int64(5000) {
		id := ID{0: byte(random.IntN(3)), 1: byte(random.IntN(40)), 15: byte(random.IntN(30))}
		if got.get(id) != want[id] {
			t.Fatalf("%s is %v, want %v", id, got.get(id), want[id])
		}
		if e := (entry{Live + State(random.IntN(2)), [32]byte{byte(random.IntN(3))}, slot}); e.state > want[id].state {
			got.raise(id, e)
			want[id] = e
		}
	}
	if !maps.Equal(maps.Collect(got.all()), want) {
		t.Error("the table lists other entries than it was given")
	}
}
