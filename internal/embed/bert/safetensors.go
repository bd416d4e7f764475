package bert

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"
)

const maxHeaderBytes = 16 << 20

// safetensors is a file of an 8-byte length, a JSON header of that length that
// places each tensor, and the tensors' little-endian numbers.
type safetensors struct {
	data    *io.SectionReader
	entries map[string]tensorEntry
}

type tensorEntry struct {
	DType   string
	Shape   []int
	Offsets [2]int64 `json:"data_offsets"`
}

func readSafetensors(file io.ReaderAt, size int64) (*safetensors, error) {
	var length [8]byte
	_, err := file.ReadAt(length[:], 0)
	n := binary.LittleEndian.Uint64(length[:])
	if err != nil || n > maxHeaderBytes {
		return nil, errors.New("not a safetensors file; in a Git checkout, run git lfs pull")
	}
	s := &safetensors{data: io.NewSectionReader(file, 8+int64(n), size-8-int64(n))}
	if err := json.NewDecoder(io.NewSectionReader(file, 8, int64(n))).Decode(&s.entries); err != nil {
		return nil, fmt.Errorf("bad header: %w", err)
	}
	for _, e := range s.entries {
		if e.Offsets[0] < 0 || e.Offsets[1] > size-8-int64(n) {
			return nil, errors.New("the file is cut short")
		}
	}
	return s, nil
}

// A tensor is a run of numbers in the file.
type tensor struct {
	data  *io.SectionReader
	dtype string
	len   int
}

// find returns the named tensor, which must have the given shape.
func (s *safetensors) find(name string, shape ...int) (tensor, error) {
	e, ok := s.entries[name]
	if !ok {
		// A model saved with a task's head on it has this prefix.
		if e, ok = s.entries["bert."+name]; !ok {
			return tensor{}, fmt.Errorf("no tensor %s", name)
		}
	}
	width := map[string]int64{"F32": 4, "F16": 2, "BF16": 2}[e.DType]
	if width == 0 {
		return tensor{}, fmt.Errorf("tensor %s is of type %q: %w", name, e.DType, errors.ErrUnsupported)
	}
	size, count := e.Offsets[1]-e.Offsets[0], 1.0
	for _, n := range shape {
		count *= float64(n)
	}
	if !slices.Equal(e.Shape, shape) || float64(size) != count*float64(width) {
		return tensor{}, fmt.Errorf("tensor %s has shape %v in %d bytes, but config.json implies %v", name, e.Shape, size, shape)
	}
	return tensor{io.NewSectionReader(s.data, e.Offsets[0], size), e.DType, int(count)}, nil
}

// read fills dst with the tensor's numbers from index first on.
func (t tensor) read(dst []float32, first int) error {
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&dst[0])), 4*len(dst))
	if t.dtype == "F32" {
		_, err := t.data.ReadAt(raw, 4*int64(first))
		if cpu.IsBigEndian {
			for number := range slices.Chunk(raw, 4) {
				slices.Reverse(number)
			}
		}
		return err
	}
	// Widening from the end never overwrites a number that is yet to be read.
	_, err := t.data.ReadAt(raw[:2*len(dst)], 2*int64(first))
	half := t.dtype == "F16"
	for i := len(dst) - 1; i >= 0; i-- {
		bits := uint32(binary.LittleEndian.Uint16(raw[2*i:]))
		if half {
			dst[i] = math.Float32frombits(bits&0x8000<<16|bits&0x7fff<<13) * 0x1p112
		} else {
			dst[i] = math.Float32frombits(bits << 16)
		}
	}
	return err
}
