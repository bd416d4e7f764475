#include "go_asm.h"
#include "textflag.h"

// Go's assembler lacks SMLAL and SMLAL2 by element: Vd.4S += Vn's low or high
// four halfwords times Vm.H[i], for m < 16 and i < 2.
#define SMLAL(d, n, m, i)  WORD $(0x0f402000 | (i)<<20 | (m)<<16 | (n)<<5 | (d))
#define SMLAL2(d, n, m, i) WORD $(0x4f402000 | (i)<<20 | (m)<<16 | (n)<<5 | (d))

// ROW adds input i of the pair in Vm, times the weights in V(4+i) and V(6+i),
// to the 16 sums from Vd on.
#define ROW(d, m, i) \
	SMLAL(d, 4+i, m, i);    \
	SMLAL2(d+1, 4+i, m, i); \
	SMLAL(d+2, 6+i, m, i);  \
	SMLAL2(d+3, 6+i, m, i)

#define ROWS(i) \
	ROW(16, 0, i); \
	ROW(20, 1, i); \
	ROW(24, 2, i); \
	ROW(28, 3, i)

#define ZERO(a, b, c, d) \
	VMOVI $0, a.B16; \
	VMOVI $0, b.B16; \
	VMOVI $0, c.B16; \
	VMOVI $0, d.B16

#define ZEROALL \
	ZERO(V16, V17, V18, V19); \
	ZERO(V20, V21, V22, V23); \
	ZERO(V24, V25, V26, V27); \
	ZERO(V28, V29, V30, V31)

// func sumsNEON(sums *[rowStep][Width]int32, t *tile)
// Four rows by 16 outputs, twice. R10 is the half's offset, which is 64 bytes
// alike in the panel and in sums.
TEXT ·sumsNEON(SB), NOSPLIT, $0-16
	MOVD t+8(FP), R0
	MOVD $0, R10
	MOVD $96, R11
	MOVD $128, R12

half:
	MOVD tile_in(R0), R1
	MOVD tile_src(R0), R2
	ADD  R1<<1, R2, R3
	ADD  R1<<1, R3, R4
	ADD  R1<<1, R4, R5
	MOVD tile_panel(R0), R6
	ADD  R10, R6
	ZEROALL

pair:
	FMOVS.P 4(R2), F0
	FMOVS.P 4(R3), F1
	FMOVS.P 4(R4), F2
	FMOVS.P 4(R5), F3
	VLD2.P  32(R6), [V4.H8, V5.H8]
	VLD2.P  (R6)(R11), [V6.H8, V7.H8]
	ROWS(0)
	ROWS(1)
	SUBS    $2, R1
	BNE     pair

	MOVD   sums+0(FP), R7
	ADD    R10, R7
	VST1.P [V16.S4, V17.S4, V18.S4, V19.S4], (R7)(R12)
	VST1.P [V20.S4, V21.S4, V22.S4, V23.S4], (R7)(R12)
	VST1.P [V24.S4, V25.S4, V26.S4, V27.S4], (R7)(R12)
	VST1   [V28.S4, V29.S4, V30.S4, V31.S4], (R7)
	EOR    $64, R10
	CBNZ   R10, half
	RET

#define MIX(m, acc0, acc1) \
	VFMLA m.S4, V8.S4, acc0.S4; \
	VFMLA m.S4, V9.S4, acc1.S4

// func mixNEON(dst0, dst1 *[Width]float32, coef0, coef1, m []float32, stride int)
TEXT ·mixNEON(SB), NOSPLIT, $0-96
	MOVD coef0_base+16(FP), R0
	MOVD coef0_len+24(FP), R1
	MOVD coef1_base+40(FP), R2
	MOVD m_base+64(FP), R3
	MOVD stride+88(FP), R4
	ZEROALL

loop:
	VLD1R.P 4(R0), [V8.S4]
	VLD1R.P 4(R2), [V9.S4]
	ADD     $64, R3, R5
	VLD1    (R3), [V0.S4, V1.S4, V2.S4, V3.S4]
	VLD1    (R5), [V4.S4, V5.S4, V6.S4, V7.S4]
	ADD     R4<<2, R3
	MIX(V0, V16, V24)
	MIX(V1, V17, V25)
	MIX(V2, V18, V26)
	MIX(V3, V19, V27)
	MIX(V4, V20, V28)
	MIX(V5, V21, V29)
	MIX(V6, V22, V30)
	MIX(V7, V23, V31)
	SUBS    $1, R1
	BNE     loop

	MOVD   dst0+0(FP), R0
	VST1.P [V16.S4, V17.S4, V18.S4, V19.S4], 64(R0)
	VST1   [V20.S4, V21.S4, V22.S4, V23.S4], (R0)
	MOVD   dst1+8(FP), R0
	VST1.P [V24.S4, V25.S4, V26.S4, V27.S4], 64(R0)
	VST1   [V28.S4, V29.S4, V30.S4, V31.S4], (R0)
	RET
