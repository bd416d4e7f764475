package kernel

import "math"

var portable = Set{
	Name:     "portable",
	GELU:     geluGo,
	AddNorm:  addNormGo,
	Softmax:  softmaxGo,
	Mix:      mixGo,
	quantize: quantizeGo,
	multiply: multiplyGo,
	tileRows: rowStep,
}

// multiplyGo packs two rows' inputs into each int64, so that one
// multiplication serves both. Their sums fit in 32 bits and never mingle.
func multiplyGo(t *tile) {
	const chunk = 64 // pairs of inputs that are packed at a time
	var packed [chunk][4]int64
	var sums [Width][2]int64
	for from := 0; from < t.in; from += 2 * chunk {
		inputs := packed[:min(chunk, (t.in-from)/2)]
		for p := range inputs {
			for i := range 4 {
				at := i/2*2*t.in + from + 2*p + i%2
				inputs[p][i] = int64(t.src[at]) + int64(t.src[at+t.in])<<32
			}
		}
		for j := 0; j < Width; j += 2 {
			accumulate((*[2][2]int64)(sums[j:]), inputs, t.panel[from*Width+2*j:])
		}
	}
	for j := range sums {
		for half, sum := range sums[j] {
			low := int32(sum)
			t.store(2*half, j, low)
			t.store(2*half+1, j, int32((sum-int64(low))>>32))
		}
	}
}

// accumulate is a function of its own so that its sums stay in registers.
func accumulate(sums *[2][2]int64, inputs [][4]int64, weights []int16) {
	var s00, s01, s10, s11 int64
	for p := range inputs {
		a, w := &inputs[p], (*[4]int16)(weights[p*2*Width:])
		w0, w1 := int64(w[0]), int64(w[1])
		s00 += w0*a[0] + w1*a[1]
		s01 += w0*a[2] + w1*a[3]
		w0, w1 = int64(w[2]), int64(w[3])
		s10 += w0*a[0] + w1*a[1]
		s11 += w0*a[2] + w1*a[3]
	}
	sums[0][0] += s00
	sums[0][1] += s01
	sums[1][0] += s10
	sums[1][1] += s11
}

// store scales a sum into its place. The conversion forbids a fused
// multiply-add, so that every set rounds alike.
func (t *tile) store(row, j int, sum int32) {
	t.dst[row*t.out+j] = float32(float32(sum)*t.scale[j]*t.srcScale[row]) + t.bias[j]
}

func quantizeGo(dst []int16, x []float32) float32 {
	squares := float32(tiny)
	for _, v := range x {
		squares += v * v
	}
	length := float32(math.Sqrt(float64(squares)))
	factor := quantum / length
	dst = dst[:len(x)]
	for i, v := range x {
		dst[i] = int16(math.Float32bits(v*factor + rounder))
	}
	return length / quantum
}

// Adding rounder to a small float32 leaves the nearest integer in its low bits.
const rounder = 3 << 22

// geluPoly is formula 7.1.28 of Abramowitz and Stegun, erfc(z) ≈ p(z)^-16,
// highest power first and rescaled for z = x/√2.
var geluPoly = [7]float32{
	0.0000430638 / 8, 0.0002765672 / (4 * math.Sqrt2), 0.0001520143 / 4,
	0.0092705272 / (2 * math.Sqrt2), 0.0422820123 / 2, 0.0705230784 / math.Sqrt2, 1,
}

// geluLimit is where Φ is 0 or 1 in float32. Stopping there keeps out
// subnormal numbers, which are slow.
const geluLimit = 6

func geluGo(x []float32) {
	c := geluPoly
	for i, v := range x {
		abs := math.Float32frombits(math.Float32bits(v) &^ (1 << 31))
		a := min(abs, geluLimit)
		p := (((((c[0]*a+c[1])*a+c[2])*a+c[3])*a+c[4])*a+c[5])*a + c[6]
		p *= p
		p *= p
		p *= p
		x[i] = 0.5 * (v + abs - a/(p*p))
	}
}

func addNormGo(x, y, gain, bias []float32, epsilon float32) {
	var mean, variance float32
	for i := range x {
		x[i] += y[i]
		mean += x[i]
	}
	mean /= float32(len(x))
	for _, v := range x {
		variance += (v - mean) * (v - mean)
	}
	factor := float32(1 / math.Sqrt(float64(variance/float32(len(x))+epsilon)))
	for i, v := range x {
		x[i] = (v-mean)*factor*gain[i] + bias[i]
	}
}

// exp2Poly is the Taylor series of 2^f, highest power first, for |f| ≤ 1/2.
var exp2Poly = [6]float32{1.3333558e-3, 9.6181291e-3, 5.5504109e-2, 0.24022651, math.Ln2, 1}

// exp2Floor is the least exponent of a softmax weight, again to keep out
// subnormal numbers.
const exp2Floor = -60

func softmaxGo(x []float32) {
	top := x[0]
	for _, v := range x {
		top = max(top, v)
	}
	c := exp2Poly
	var sum float32
	for i, v := range x {
		e := max((v-top)*math.Log2E, exp2Floor)
		whole := float32(e + rounder)
		f := e - (whole - rounder)
		p := ((((c[0]*f+c[1])*f+c[2])*f+c[3])*f+c[4])*f + c[5]
		x[i] = math.Float32frombits(math.Float32bits(p) + math.Float32bits(whole)<<23)
		sum += x[i]
	}
	factor := 1 / sum
	for i := range x {
		x[i] *= factor
	}
}

func mixGo(dst0, dst1 *[Width]float32, coef0, coef1, m []float32, stride int) {
	coef1 = coef1[:len(coef0)]
	for j := 0; j < Width; j += 4 {
		var a0, a1, a2, a3, b0, b1, b2, b3 float32
		for i, a := range coef0 {
			b, v := coef1[i], (*[4]float32)(m[i*stride+j:])
			a0, a1, a2, a3 = a0+a*v[0], a1+a*v[1], a2+a*v[2], a3+a*v[3]
			b0, b1, b2, b3 = b0+b*v[0], b1+b*v[1], b2+b*v[2], b3+b*v[3]
		}
		dst0[j], dst0[j+1], dst0[j+2], dst0[j+3] = a0, a1, a2, a3
		dst1[j], dst1[j+1], dst1[j+2], dst1[j+3] = b0, b1, b2, b3
	}
}
