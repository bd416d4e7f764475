package lacuna

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/internal/keyring"
	"github.com/lacuna/lacuna/internal/store"
)

// content is what a caller wrote in one version of a memory. Its JSON is what is sealed.
type content struct {
	Text       string         `json:"text"`
	Name       string         `json:"name,omitzero"`
	Kind       string         `json:"kind"`
	Speaker    string         `json:"speaker,omitzero"`
	Thread     string         `json:"thread,omitzero"`
	Subjects   []string       `json:"subjects,omitempty"`
	Tags       []string       `json:"tags,omitempty"`
	Source     string         `json:"source,omitzero"`
	Metadata   jsontext.Value `json:"metadata,omitzero"`
	Provenance jsontext.Value `json:"provenance,omitzero"`
	Importance float64        `json:"importance"`
}

// memory is one version of a memory, opened.
type memory struct {
	store.Memory
	content
	key keyring.Key
}

// place is the associated data of one part of this version, which makes
// sealed bytes fail anywhere but where they were written.
func (m *memory) place(part string) string {
	return m.ID + "/" + m.Space + "/" + strconv.Itoa(m.Number) + "/" + part
}

// seal seals the content, and returns the HMAC by which a log entry binds this version.
func (m *memory) seal() string {
	plain := encode(&m.content)
	m.Sealed = m.key.Seal(m.place("content"), plain)
	return m.mac(plain)
}

func (m *memory) mac(plain []byte) string {
	plain = binary.BigEndian.AppendUint64(plain, uint64(m.OccurredAt))
	plain = binary.BigEndian.AppendUint64(plain, uint64(m.ExpiresAt))
	return hex.EncodeToString(m.key.MAC(plain))
}

// sealVector sets this version's vector, made by model or, if that is "", by the caller.
func (m *memory) sealVector(model string, v []float32) {
	m.Model, m.Vector = "", nil
	if v == nil {
		return
	}
	m.Model, m.Vector = model, m.key.Seal(m.place("vector/"+model), pack(v))
}

func pack(v []float32) []byte {
	packed := make([]byte, 4*len(v))
	for i, x := range v {
		binary.LittleEndian.PutUint32(packed[4*i:], math.Float32bits(x))
	}
	return packed
}

// vector returns this version's vector, or nil.
func (c *core) vector(m *memory) ([]float32, error) {
	if m.Vector == nil {
		return nil, nil
	}
	plain, err := m.key.Open(m.place("vector/"+m.Model), m.Vector)
	if err != nil {
		return nil, c.damage(m.ID)
	}
	v := make([]float32, len(plain)/4)
	for i := range v {
		v[i] = math.Float32frombits(binary.LittleEndian.Uint32(plain[4*i:]))
	}
	return v, nil
}

// ownVector returns this version's vector if the caller gave it.
func (c *core) ownVector(m *memory) ([]float32, error) {
	if m.Model != "" {
		return nil, nil
	}
	return c.vector(m)
}

// open opens a row that is not a tombstone. It fails with errStale if the key
// is destroyed, and otherwise only with [api.Damaged].
func (c *core) open(row *store.Memory, key keyring.Key) (*memory, error) {
	if key.State == keyring.Destroyed {
		if _, known := c.damaged.Load(row.ID); known { // its row names the wrong key
			return nil, c.damage(row.ID)
		}
		return nil, errStale
	}
	m := &memory{Memory: *row, key: key}
	plain, err := key.Open(m.place("content"), m.Sealed)
	if err != nil || row.Garbled || json.Unmarshal(plain, &m.content) != nil {
		return nil, c.damage(row.ID)
	}
	return m, nil
}

// unseal looks up a row's key and opens it.
func (c *core) unseal(ctx context.Context, row *store.Memory) (*memory, error) {
	keys, err := c.ring.Lookup(ctx, row.KeyID)
	if err != nil {
		return nil, err
	}
	return c.open(row, keys[0])
}

// openVersion opens an earlier version of m.
func (c *core) openVersion(m *memory, v store.Version) (*memory, error) {
	row := m.Memory
	row.Version = v
	return c.open(&row, m.key)
}

func (c *core) keysOf(ctx context.Context, rows []store.Memory) ([]keyring.Key, error) {
	ids := make([]keyring.ID, len(rows))
	for i := range rows {
		ids[i] = rows[i].KeyID
	}
	return c.ring.Lookup(ctx, ids...)
}

// damage notes for the health report that a memory fails its check, and returns the error.
func (c *core) damage(id string) error {
	if _, known := c.damaged.Swap(id, true); !known {
		c.logger.Warn("a memory's row or key fails its check; run `lacuna check`", "memory", id)
	}
	return about(id, api.Damaged.Errorf("the row or key of %s fails its check; it is not erased, and `lacuna check` says how to repair it", id))
}
