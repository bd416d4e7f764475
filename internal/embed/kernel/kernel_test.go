package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func eachSet(t *testing.T, test func(*testing.T, *Set, *rand.Rand)) {
	for _, s := range Sets() {
		t.Run(s.Name, func(t *testing.T) { test(t, s, rand.New(rand.NewPCG(1, 2))) })
	}
}

func random(r *rand.Rand, n int, spread float64) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(r.NormFloat64() * spread)
	}
	return x
}

func near(t *testing.T, got float32, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(float64(got)-want) <= tolerance) {
		t.Fatalf("got %v, want %v within %v", got, want, tolerance)
	}
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}

func dense(s *Set, weights, bias []float32) *Dense {
	in := len(weights) / len(bias)
	d := s.NewDense(in, len(bias))
	for first := 0; first < len(bias); first += Width {
		d.SetPanel(first, weights[first*in:], bias[first:], 1)
	}
	return d
}

func TestDense(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		var scratch Scratch
		for _, shape := range [][2]int{{32, 32}, {160, 96}, {1536, 64}} {
			in, out := shape[0], shape[1]
			weights, bias, src := random(r, in*out, 0.1), random(r, out, 1), random(r, 29*in, 3)
			// The rows nearest to overflow: parallel to a weight row, opposed
			// to one, and all in one element. Then a row of zeros.
			copy(src, weights[:in])
			for k := range in {
				src[in+k] = -1e6 * weights[in+k]
			}
			clear(src[2*in+1 : 4*in])
			d := dense(s, weights, bias)
			alone := make([]float32, PadRows(1)*out)
			for _, rows := range []int{29, 1, 4, 5, 8, 11, 12, 13, 20} {
				dst := slices.Repeat([]float32{42}, PadRows(rows)*out+1)
				d.Apply(dst, src[:rows*in], &scratch)
				near(t, dst[len(dst)-1], 42, 0)
				for i := range rows {
					x := src[i*in:][:in]
					for j := range out {
						w := weights[j*in:][:in]
						near(t, dst[i*out+j], dot(x, w)+float64(bias[j]), 1e-4*math.Sqrt(dot(x, x)*dot(w, w))+1e-6)
					}
					d.Apply(alone, x, &scratch)
					if !slices.Equal(alone[:out], dst[i*out:][:out]) {
						t.Fatalf("row %d of %d differs from the same row alone", i, rows)
					}
				}
			}
		}
	})
}

func TestGELU(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		x := append(random(r, 4092, 3), 0, -1e4, 1e4, -6)
		got := slices.Clone(x)
		s.GELU(got)
		for i, v := range x {
			near(t, got[i], float64(v)*math.Erfc(-float64(v)/math.Sqrt2)/2, 5e-6)
		}
	})
}

func TestAddNorm(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		const n, epsilon = 96, 0.25
		x, y, gain, bias := random(r, n, 2), random(r, n, 1), random(r, n, 1), random(r, n, 1)
		var mean, squares float64
		for i := range x {
			v := float64(x[i] + y[i])
			mean, squares = mean+v/n, squares+v*v/n
		}
		got := slices.Clone(x)
		s.AddNorm(got, y, gain, bias, epsilon)
		for i := range x {
			near(t, got[i], (float64(x[i]+y[i])-mean)/math.Sqrt(squares-mean*mean+epsilon)*float64(gain[i])+float64(bias[i]), 1e-5)
		}
	})
}

func TestSoftmax(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for _, spread := range []float64{0, 1, 10, 150} {
			x := append(random(r, 5*Lanes-3, spread), slices.Repeat([]float32{float32(math.Inf(-1))}, 3)...)
			var sum float64
			for _, v := range x {
				sum += math.Exp(float64(v))
			}
			got := slices.Clone(x)
			s.Softmax(got)
			for i, v := range x {
				want := math.Exp(float64(v)) / sum
				near(t, got[i], want, 2e-5*want+1e-17)
			}
		}
	})
}

func TestMix(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		const stride = 40
		for _, n := range []int{1, 2, 33} {
			coef, m := [2][]float32{random(r, n, 1), random(r, n, 1)}, random(r, n*stride, 1)
			var got [2][Width]float32
			s.Mix(&got[0], &got[1], coef[0], coef[1], m, stride)
			for row := range got {
				for j := range Width {
					var want float64
					for i, c := range coef[row] {
						want += float64(c) * float64(m[i*stride+j])
					}
					near(t, got[row][j], want, 1e-5)
				}
			}
		}
	})
}

func BenchmarkDense(b *testing.B) {
	const in, out = 384, 1536
	r := rand.New(rand.NewPCG(1, 2))
	for _, s := range Sets() {
		d := dense(s, random(r, in*out, 1), random(r, out, 1))
		for _, rows := range []int{12, 96} {
			b.Run(fmt.Sprintf("%s/%d", s.Name, rows), func(b *testing.B) {
				src, dst := random(r, rows*in, 1), make([]float32, rows*out)
				var scratch Scratch
				for b.Loop() {
					d.Apply(dst, src, &scratch)
				}
				b.ReportMetric(float64(b.N)*float64(rows*in*out)/float64(b.Elapsed()), "products/ns")
			})
		}
	}
}
