//go:build !purego

#include "textflag.h"

// This works as the amd64 kernels do, a quarter of a block to a register.

// LOOKUP adds the entries that the bytes in IN select from V4 and V5.
#define LOOKUP(IN, WORDS, HIGHS) \
	VUSHR $4, IN.B16, V6.B16        \
	VAND  V7.B16, IN.B16, IN.B16    \
	VTBL  IN.B16, [V4.B16], IN.B16  \
	VTBL  V6.B16, [V5.B16], V6.B16  \
	VADD  V6.B16, IN.B16, IN.B16    \
	VADD  IN.H8, WORDS.H8, WORDS.H8 \
	VUSRA $8, IN.H8, HIGHS.H8

// LOWS leaves the sums of the low bytes in WORDS.
#define LOWS(WORDS, HIGHS) \
	VSHL $8, HIGHS.H8, V6.H8 \
	VSUB V6.H8, WORDS.H8, WORDS.H8

#define ZERO(A, B) \
	VEOR A.B16, A.B16, A.B16 \
	VEOR B.B16, B.B16, B.B16

// func estimateNEON(signs, tables []byte, out []uint16)
TEXT ·estimateNEON(SB), NOSPLIT, $0-72
	MOVD  signs_base+0(FP), R0
	MOVD  out_base+48(FP), R1
	MOVD  out_len+56(FP), R2
	VMOVI $15, V7.B16

block:
	ZERO(V16, V20)
	ZERO(V17, V21)
	ZERO(V18, V22)
	ZERO(V19, V23)
	MOVD tables_base+24(FP), R3
	MOVD tables_len+32(FP), R4

column:
	VLD1.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	VLD1.P 32(R3), [V4.B16, V5.B16]
	LOOKUP(V0, V16, V20)
	LOOKUP(V1, V17, V21)
	LOOKUP(V2, V18, V22)
	LOOKUP(V3, V19, V23)
	SUBS   $32, R4, R4
	BGT    column

	LOWS(V16, V20)
	LOWS(V17, V21)
	LOWS(V18, V22)
	LOWS(V19, V23)
	VST1.P [V16.H8, V17.H8, V18.H8, V19.H8], 64(R1)
	VST1.P [V20.H8, V21.H8, V22.H8, V23.H8], 64(R1)
	SUBS   $64, R2, R2
	BGT    block
	RET
