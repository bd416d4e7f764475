package receipt_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/lacuna/lacuna/receipt"
)

// issuer makes receipts from the format's description alone, true or false.
type issuer struct {
	testing.TB
	signer note.Signer
	key    string
}

func newIssuer(t testing.TB, seed byte) issuer {
	private, public, err := note.GenerateKey(bytes.NewReader(bytes.Repeat([]byte{seed}, 32)), "store")
	if err != nil {
		t.Fatal(err)
	}
	signer, err := note.NewSigner(private)
	if err != nil {
		t.Fatal(err)
	}
	return issuer{t, signer, public}
}

func (s issuer) sign(text string, others ...note.Signer) []byte {
	signed, err := note.Sign(&note.Note{Text: text}, append([]note.Signer{s.signer}, others...)...)
	if err != nil {
		s.Fatal(err)
	}
	return signed
}

// proof puts an entry second in a log of two.
func (s issuer) proof(origin, space, leaf string) receipt.Proof {
	first := tlog.RecordHash([]byte("first"))
	root := tlog.NodeHash(first, tlog.RecordHash([]byte(leaf)))
	checkpoint := s.sign(fmt.Sprintf("%s\n2\n%s\n", origin, base64.StdEncoding.EncodeToString(root[:])))
	return receipt.Proof{Space: space, Index: 1, Leaf: []byte(leaf), Hashes: [][]byte{first[:]}, Checkpoint: string(checkpoint)}
}

func leaf(space, id string) string {
	return fmt.Sprintf(`{"index":1,"space":%q,"actor":"dpo","action":"erase","memories":[%q],"erasure":"era_1","reason":"requested","reference":"T-1","count":1}`, space, id)
}

func (s issuer) sound() receipt.Receipt {
	return receipt.Receipt{
		ID: "era_1", State: "done", Actor: "dpo", Reason: "requested", Reference: new("T-1"), Count: 2, Erased: []string{"mem_2", "mem_1"},
		Proofs: []receipt.Proof{s.proof("store/1/a", "a", leaf("a", "mem_1")), s.proof("store/1/b", "b", leaf("b", "mem_2"))},
	}
}

func (s issuer) text(r receipt.Receipt) string {
	body, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		s.Fatal(err)
	}
	return fmt.Sprintf("%s\n%s\n", receipt.Header, body)
}

func TestP6AReceiptFailsWithAnyByteChanged(t *testing.T) {
	s := newIssuer(t, 1)
	signed := s.sign(s.text(s.sound()))
	if r, err := receipt.Verify(signed, s.key+"\n"); err != nil || !slices.Equal(r.Erased, s.sound().Erased) {
		t.Fatalf("the receipt itself: %v, %v", r, err)
	}
	refuse := func(how string, i int, forged []byte) {
		if _, err := receipt.Verify(forged, s.key); err == nil && !bytes.Equal(forged, signed) {
			t.Errorf("it verifies with byte %d %s", i, how)
		}
	}
	for i := range signed {
		values := []byte{signed[i] ^ 1<<(i%8)}
		if i >= len(signed)-4 { // the end of base64 has spare bits, and its decoder skips line ends
			for b := range 256 {
				values = append(values, byte(b))
			}
		}
		for _, b := range values {
			refuse("changed", i, slices.Concat(signed[:i], []byte{b}, signed[i+1:]))
		}
		refuse("dropped", i, slices.Concat(signed[:i], signed[i+1:]))
		refuse("followed by a carriage return", i, slices.Concat(signed[:i+1], []byte{'\r'}, signed[i+1:]))
		refuse("and all after it cut off", i, signed[:i])
	}
}

func TestP6AReceiptFailsWithASignatureAddedOrAnotherKey(t *testing.T) {
	s, other := newIssuer(t, 1), newIssuer(t, 2)
	text := s.text(s.sound())
	signed := string(s.sign(text))
	for name, forged := range map[string]string{
		"its own line twice":      signed + signed[len(text)+1:],
		"a valid line after":      string(s.sign(text, other.signer)),
		"a valid line before":     string(other.sign(text, s.signer)),
		"a line of nonsense":      signed + "— auditor " + base64.StdEncoding.EncodeToString([]byte(rand.Text())) + "\n",
		"an empty line":           signed + "\n",
		"another key of the name": string(other.sign(text)),
		"a checkpoint":            s.sound().Proofs[0].Checkpoint,
		"another version":         string(s.sign(strings.Replace(text, " v1\n", " v2\n", 1))),
	} {
		if _, err := receipt.Verify([]byte(forged), s.key); err == nil {
			t.Errorf("it verifies with %s", name)
		}
	}
	for _, key := range []string{other.key, "", "store"} {
		if _, err := receipt.Verify([]byte(signed), key); err == nil {
			t.Errorf("it verifies with the key %q", key)
		}
	}
}

// The store's own signature is not enough: what a receipt says must be in the log.
func TestP6ASignedReceiptFailsUnlessTheLogBearsItOut(t *testing.T) {
	s, other := newIssuer(t, 1), newIssuer(t, 2)
	type change = func(r *receipt.Receipt)
	entry := func(old, new string) change {
		return func(r *receipt.Receipt) {
			r.Proofs[0] = s.proof("store/1/a", "a", strings.Replace(leaf("a", "mem_1"), old, new, 1))
		}
	}
	for name, lie := range map[string]change{
		"pending":                  func(r *receipt.Receipt) { r.State = "pending" },
		"no proof":                 func(r *receipt.Receipt) { r.Proofs, r.Erased, r.Count = nil, nil, 0 },
		"a proof missing":          func(r *receipt.Receipt) { r.Proofs = r.Proofs[:1] },
		"a proof twice":            func(r *receipt.Receipt) { r.Proofs[1], r.Erased = r.Proofs[0], []string{"mem_1", "mem_1"} },
		"an id more":               func(r *receipt.Receipt) { r.Erased, r.Count = append(r.Erased, "mem_3"), 3 },
		"an id fewer":              func(r *receipt.Receipt) { r.Erased, r.Count = r.Erased[:1], 1 },
		"another id":               func(r *receipt.Receipt) { r.Erased[0] = "mem_3" },
		"another count":            func(r *receipt.Receipt) { r.Count++ },
		"another erasure":          func(r *receipt.Receipt) { r.ID = "era_2" },
		"another actor":            func(r *receipt.Receipt) { r.Actor = "owner" },
		"another reason":           func(r *receipt.Receipt) { r.Reason = "mistake" },
		"no reference":             func(r *receipt.Receipt) { r.Reference = nil },
		"a wrong hash":             func(r *receipt.Receipt) { r.Proofs[0].Hashes[0][0] ^= 1 },
		"a short hash":             func(r *receipt.Receipt) { r.Proofs[0].Hashes[0] = nil },
		"an index out of range":    func(r *receipt.Receipt) { r.Proofs[0].Index = -1 },
		"a leaf not in the log":    func(r *receipt.Receipt) { r.Proofs[0].Leaf = append(r.Proofs[0].Leaf, ' ') },
		"another key's checkpoint": func(r *receipt.Receipt) { r.Proofs[0] = other.proof("store/1/a", "a", leaf("a", "mem_1")) },
		"another space's log":      func(r *receipt.Receipt) { r.Proofs[0] = s.proof("store/1/b", "a", leaf("a", "mem_1")) },
		"another store's log":      func(r *receipt.Receipt) { r.Proofs[0] = s.proof("shop/1/a", "a", leaf("a", "mem_1")) },
		"an entry that forgets":    entry(`"erase"`, `"forget"`),
		"an entry of elsewhere":    entry(`"space":"a"`, `"space":"b"`),
		"an entry out of place":    entry(`"index":1`, `"index":0`),
		"an entry that miscounts":  entry(`"count":1`, `"count":2`),
	} {
		r := s.sound()
		lie(&r)
		if _, err := receipt.Verify(s.sign(s.text(r)), s.key); err == nil {
			t.Errorf("it verifies with %s", name)
		}
	}
}

func TestSubjectDigestIsHMACSHA256(t *testing.T) {
	// Test case 2 of RFC 4231, with white space around the subject.
	const want = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	if got := receipt.SubjectDigest(" what do ya want for nothing?\n", "Jefe"); got != want {
		t.Errorf("got %s", got)
	}
}

// Each input is tried as a receipt, and signed as the text of one, which takes it past the signature.
func FuzzVerify(f *testing.F) {
	s := newIssuer(f, 1)
	text := s.text(s.sound())
	signed := s.sign(text)
	f.Add(signed)
	f.Add([]byte(text))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := receipt.Verify(data, s.key); (err == nil) != bytes.Equal(data, signed) {
			t.Fatalf("Verify gave %v", err)
		}
		resigned, err := note.Sign(&note.Note{Text: string(data)}, s.signer)
		if err != nil {
			return
		}
		r, err := receipt.Verify(resigned, s.key)
		if err == nil && (r.ID != "era_1" || r.Count == 0 || slices.ContainsFunc(r.Erased, func(id string) bool { return id != "mem_1" && id != "mem_2" })) {
			t.Fatalf("a receipt that the log does not bear out verifies: %+v", r)
		}
	})
}
