#include "go_asm.h"
#include "textflag.h"

// Each function mirrors its twin in portable.go. SI is x, CX its length and AX
// the index into it.

// SPREAD folds the lanes of v with op and leaves the result in all of them.
#define SPREAD(op, v, tmp) \
	VPERM2F128 $1, v, v, tmp; \
	op tmp, v, v;             \
	VPERMILPS $0x4e, v, tmp;  \
	op tmp, v, v;             \
	VPERMILPS $0xb1, v, tmp;  \
	op tmp, v, v

#define NEXT(n, label) \
	ADDQ $n, AX; \
	CMPQ AX, CX; \
	JLT  label;  \
	XORQ AX, AX

#define SQUARE(offset, acc) \
	VMOVUPS offset(SI)(AX*4), Y4; \
	VFMADD231PS Y4, Y4, acc

// func quantizeAVX2(dst []int16, x []float32) float32
TEXT ·quantizeAVX2(SB), NOSPLIT, $0-52
	MOVQ dst_base+0(FP), DI
	MOVQ x_base+24(FP), SI
	MOVQ x_len+32(FP), CX
	XORQ AX, AX
	VZEROALL

squares:
	SQUARE(0, Y0)
	SQUARE(32, Y1)
	SQUARE(64, Y2)
	SQUARE(96, Y3)
	NEXT(32, squares)
	VADDPS       Y1, Y0, Y0
	VADDPS       Y3, Y2, Y2
	VADDPS       Y2, Y0, Y0
	SPREAD(VADDPS, Y0, Y1)
	VBROADCASTSS ·constants+floats_tiny(SB), Y1
	VADDPS       Y1, Y0, Y0
	VSQRTPS      Y0, Y0
	VBROADCASTSS ·constants+floats_quantum(SB), Y1
	VDIVSS       X1, X0, X2
	VMOVSS       X2, ret+48(FP)
	VDIVPS       Y0, Y1, Y0

round:
	VMULPS    (SI)(AX*4), Y0, Y1
	VMULPS    32(SI)(AX*4), Y0, Y2
	VCVTPS2DQ Y1, Y1
	VCVTPS2DQ Y2, Y2
	VPACKSSDW Y2, Y1, Y1
	VPERMQ    $0xd8, Y1, Y1
	VMOVDQU   Y1, (DI)(AX*2)
	NEXT(16, round)
	VZEROUPPER
	RET

// func geluAVX2(x []float32)
TEXT ·geluAVX2(SB), NOSPLIT, $0-24
	MOVQ         x_base+0(FP), SI
	MOVQ         x_len+8(FP), CX
	XORQ         AX, AX
	VBROADCASTSS ·geluPoly+0(SB), Y4
	VBROADCASTSS ·geluPoly+4(SB), Y5
	VBROADCASTSS ·geluPoly+8(SB), Y6
	VBROADCASTSS ·geluPoly+12(SB), Y7
	VBROADCASTSS ·geluPoly+16(SB), Y8
	VBROADCASTSS ·geluPoly+20(SB), Y9
	VBROADCASTSS ·geluPoly+24(SB), Y10
	VBROADCASTSS ·constants+floats_geluLimit(SB), Y11
	VBROADCASTSS ·constants+floats_half(SB), Y12
	VPCMPEQD     Y13, Y13, Y13
	VPSRLD       $1, Y13, Y13 // all but the sign bit

loop:
	VMOVUPS     (SI)(AX*4), Y0
	VANDPS      Y13, Y0, Y1
	VADDPS      Y1, Y0, Y0
	VMINPS      Y11, Y1, Y1
	VMOVAPS     Y4, Y2
	VFMADD213PS Y5, Y1, Y2
	VFMADD213PS Y6, Y1, Y2
	VFMADD213PS Y7, Y1, Y2
	VFMADD213PS Y8, Y1, Y2
	VFMADD213PS Y9, Y1, Y2
	VFMADD213PS Y10, Y1, Y2
	VMULPS      Y2, Y2, Y2
	VMULPS      Y2, Y2, Y2
	VMULPS      Y2, Y2, Y2
	VMULPS      Y2, Y2, Y2
	VDIVPS      Y2, Y1, Y1
	VSUBPS      Y1, Y0, Y0
	VMULPS      Y12, Y0, Y0
	VMOVUPS     Y0, (SI)(AX*4)
	NEXT(8, loop)
	VZEROUPPER
	RET

// func addNormAVX2(x, y, gain, bias []float32, epsilon float32)
TEXT ·addNormAVX2(SB), NOSPLIT, $0-100
	MOVQ         x_base+0(FP), SI
	MOVQ         x_len+8(FP), CX
	MOVQ         y_base+24(FP), DI
	MOVQ         gain_base+48(FP), R8
	MOVQ         bias_base+72(FP), R9
	XORQ         AX, AX
	VZEROALL
	VCVTSI2SSQ   CX, X7, X7
	VBROADCASTSS X7, Y7

mean:
	VMOVUPS (SI)(AX*4), Y2
	VADDPS  (DI)(AX*4), Y2, Y2
	VMOVUPS Y2, (SI)(AX*4)
	VADDPS  Y2, Y0, Y0
	NEXT(8, mean)
	SPREAD(VADDPS, Y0, Y2)
	VDIVPS  Y7, Y0, Y0

variance:
	VSUBPS       (SI)(AX*4), Y0, Y2
	VFMADD231PS  Y2, Y2, Y1
	NEXT(8, variance)
	SPREAD(VADDPS, Y1, Y2)
	VDIVPS       Y7, Y1, Y1
	VMOVSS       epsilon+96(FP), X2
	VBROADCASTSS X2, Y2
	VADDPS       Y2, Y1, Y1
	VSQRTPS      Y1, Y1
	VBROADCASTSS ·constants+floats_one(SB), Y2
	VDIVPS       Y1, Y2, Y1

scale:
	VMOVUPS     (SI)(AX*4), Y2
	VSUBPS      Y0, Y2, Y2
	VMULPS      Y1, Y2, Y2
	VMOVUPS     (R9)(AX*4), Y3
	VFMADD231PS (R8)(AX*4), Y2, Y3
	VMOVUPS     Y3, (SI)(AX*4)
	NEXT(8, scale)
	VZEROUPPER
	RET

// func softmaxAVX2(x []float32)
TEXT ·softmaxAVX2(SB), NOSPLIT, $0-24
	MOVQ         x_base+0(FP), SI
	MOVQ         x_len+8(FP), CX
	XORQ         AX, AX
	VBROADCASTSS ·exp2Poly+0(SB), Y5
	VBROADCASTSS ·exp2Poly+4(SB), Y6
	VBROADCASTSS ·exp2Poly+8(SB), Y7
	VBROADCASTSS ·exp2Poly+12(SB), Y8
	VBROADCASTSS ·exp2Poly+16(SB), Y9
	VBROADCASTSS ·exp2Poly+20(SB), Y10 // 1
	VBROADCASTSS ·constants+floats_log2E(SB), Y11
	VBROADCASTSS ·constants+floats_exp2Floor(SB), Y12
	VMOVUPS      (SI), Y0
	VXORPS       Y1, Y1, Y1

top:
	VMAXPS (SI)(AX*4), Y0, Y0
	NEXT(8, top)
	SPREAD(VMAXPS, Y0, Y2)

exp:
	VMOVUPS     (SI)(AX*4), Y2
	VSUBPS      Y0, Y2, Y2
	VMULPS      Y11, Y2, Y2
	VMAXPS      Y12, Y2, Y2
	VCVTPS2DQ   Y2, Y3
	VCVTDQ2PS   Y3, Y4
	VSUBPS      Y4, Y2, Y2
	VMOVAPS     Y5, Y4
	VFMADD213PS Y6, Y2, Y4
	VFMADD213PS Y7, Y2, Y4
	VFMADD213PS Y8, Y2, Y4
	VFMADD213PS Y9, Y2, Y4
	VFMADD213PS Y10, Y2, Y4
	VPSLLD      $23, Y3, Y3
	VPADDD      Y3, Y4, Y4
	VMOVUPS     Y4, (SI)(AX*4)
	VADDPS      Y4, Y1, Y1
	NEXT(8, exp)
	SPREAD(VADDPS, Y1, Y2)
	VDIVPS      Y1, Y10, Y1

scale:
	VMULPS  (SI)(AX*4), Y1, Y2
	VMOVUPS Y2, (SI)(AX*4)
	NEXT(8, scale)
	VZEROUPPER
	RET

#define MIX(offset, acc0, acc1) \
	VMOVUPS offset(SI), Y10;   \
	VFMADD231PS Y10, Y8, acc0; \
	VFMADD231PS Y10, Y9, acc1

#define PUT(a, b, c, d) \
	VMOVUPS a, (DI);   \
	VMOVUPS b, 32(DI); \
	VMOVUPS c, 64(DI); \
	VMOVUPS d, 96(DI)

// func mixAVX2(dst0, dst1 *[Width]float32, coef0, coef1, m []float32, stride int)
TEXT ·mixAVX2(SB), NOSPLIT, $0-96
	MOVQ coef0_base+16(FP), R8
	MOVQ coef0_len+24(FP), CX
	MOVQ coef1_base+40(FP), R9
	MOVQ m_base+64(FP), SI
	MOVQ stride+88(FP), DX
	XORQ AX, AX
	VZEROALL

loop:
	VBROADCASTSS (R8)(AX*4), Y8
	VBROADCASTSS (R9)(AX*4), Y9
	MIX(0, Y0, Y4)
	MIX(32, Y1, Y5)
	MIX(64, Y2, Y6)
	MIX(96, Y3, Y7)
	LEAQ         (SI)(DX*4), SI
	NEXT(1, loop)
	MOVQ         dst0+0(FP), DI
	PUT(Y0, Y1, Y2, Y3)
	MOVQ         dst1+8(FP), DI
	PUT(Y4, Y5, Y6, Y7)
	VZEROUPPER
	RET
