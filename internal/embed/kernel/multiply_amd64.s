#include "go_asm.h"
#include "textflag.h"

// Registers of both kernels:
//   AX the tile          CX pairs of inputs left
//   SI, R8, R9 rows 0, 4 and 8 of src       DX, BX one and three rows of src, in bytes
//   DI the panel, then dst                  R10, R11 prefetch address and step

#define BEGIN \
	MOVQ tile_in(AX), CX;     \
	LEAQ (CX)(CX*1), DX;      \
	LEAQ (DX)(DX*2), BX;      \
	SHRQ $1, CX;              \
	MOVQ tile_src(AX), SI;    \
	MOVQ tile_panel(AX), DI;  \
	MOVQ tile_ahead(AX), R10; \
	MOVQ tile_step(AX), R11

#define ADVANCE \
	PREFETCHT1 (R10);   \
	PREFETCHT1 64(R10); \
	ADDQ R11, R10;      \
	ADDQ $128, DI;      \
	ADDQ $4, SI;        \
	DECQ CX

// SCALE turns the sums in acc into outputs.
#define SCALE(acc, scale, rowScale, bias) \
	VCVTDQ2PS acc, acc;        \
	VMULPS scale, acc, acc;    \
	VMULPS rowScale, acc, acc; \
	VADDPS bias, acc, acc

#define ZERO4(a, b, c, d) \
	VPXORD a, a, a; \
	VPXORD b, b, b; \
	VPXORD c, c, c; \
	VPXORD d, d, d

#define ZWEIGHTS \
	VMOVDQU32 (DI), Z24; \
	VMOVDQU32 64(DI), Z25

#define ZROW(pair, lo, hi) \
	VPBROADCASTD pair, Z26; \
	VPDPWSSD Z24, Z26, lo;  \
	VPDPWSSD Z25, Z26, hi

#define ZROWS(base, a, b, c, d, e, f, g, h) \
	ZROW((base), a, b);       \
	ZROW((base)(DX*1), c, d); \
	ZROW((base)(DX*2), e, f); \
	ZROW((base)(BX*1), g, h)

#define ZSTORE(lo, hi) \
	VBROADCASTSS (SI), Z28;   \
	SCALE(lo, Z24, Z28, Z26); \
	SCALE(hi, Z25, Z28, Z27); \
	VMOVUPS lo, (DI);         \
	VMOVUPS hi, 64(DI);       \
	ADDQ $4, SI;              \
	LEAQ (DI)(DX*4), DI

// func multiplyVNNI(t *tile)
// Row r's 32 sums are in Z(2r) and Z(2r+1), for 4, 8 or 12 rows.
TEXT ·multiplyVNNI(SB), NOSPLIT, $0-8
	MOVQ t+0(FP), AX
	BEGIN
	LEAQ (SI)(DX*4), R8
	LEAQ (SI)(DX*8), R9
	ZERO4(Z0, Z1, Z2, Z3)
	ZERO4(Z4, Z5, Z6, Z7)
	ZERO4(Z8, Z9, Z10, Z11)
	ZERO4(Z12, Z13, Z14, Z15)
	ZERO4(Z16, Z17, Z18, Z19)
	ZERO4(Z20, Z21, Z22, Z23)
	CMPQ tile_rows(AX), $8
	JLT  four
	JEQ  eight

twelve:
	ZWEIGHTS
	ZROWS(SI, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7)
	ZROWS(R8, Z8, Z9, Z10, Z11, Z12, Z13, Z14, Z15)
	ZROWS(R9, Z16, Z17, Z18, Z19, Z20, Z21, Z22, Z23)
	ADDQ $4, R8
	ADDQ $4, R9
	ADVANCE
	JNZ  twelve
	JMP  store

eight:
	ZWEIGHTS
	ZROWS(SI, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7)
	ZROWS(R8, Z8, Z9, Z10, Z11, Z12, Z13, Z14, Z15)
	ADDQ $4, R8
	ADVANCE
	JNZ  eight
	JMP  store

four:
	ZWEIGHTS
	ZROWS(SI, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7)
	ADVANCE
	JNZ four

store:
	MOVQ    tile_scale(AX), SI
	VMOVUPS (SI), Z24
	VMOVUPS 64(SI), Z25
	MOVQ    tile_bias(AX), SI
	VMOVUPS (SI), Z26
	VMOVUPS 64(SI), Z27
	MOVQ    tile_srcScale(AX), SI
	MOVQ    tile_dst(AX), DI
	MOVQ    tile_out(AX), DX
	ZSTORE(Z0, Z1)
	ZSTORE(Z2, Z3)
	ZSTORE(Z4, Z5)
	ZSTORE(Z6, Z7)
	CMPQ    tile_rows(AX), $4
	JEQ     done
	ZSTORE(Z8, Z9)
	ZSTORE(Z10, Z11)
	ZSTORE(Z12, Z13)
	ZSTORE(Z14, Z15)
	CMPQ    tile_rows(AX), $8
	JEQ     done
	ZSTORE(Z16, Z17)
	ZSTORE(Z18, Z19)
	ZSTORE(Z20, Z21)
	ZSTORE(Z22, Z23)

done:
	VZEROUPPER
	RET

#define YROW(pair, lo, hi) \
	VPBROADCASTD pair, Y10; \
	VPMADDWD Y8, Y10, Y11;  \
	VPMADDWD Y9, Y10, Y12;  \
	VPADDD Y11, lo, lo;     \
	VPADDD Y12, hi, hi

#define YSTORE(lo, hi) \
	VBROADCASTSS (SI), Y12;  \
	SCALE(lo, Y8, Y12, Y10); \
	SCALE(hi, Y9, Y12, Y11); \
	VMOVUPS lo, (DI)(R8*1);  \
	VMOVUPS hi, 32(DI)(R8*1); \
	ADDQ $4, SI;             \
	LEAQ (DI)(DX*4), DI

// func multiplyAVX2(t *tile)
// Four rows by 16 outputs, twice. R8 is the half's offset, which is 64 bytes
// alike in the panel, the scales, the biases and dst.
TEXT ·multiplyAVX2(SB), NOSPLIT, $0-8
	MOVQ t+0(FP), AX
	XORQ R8, R8

half:
	BEGIN
	ADDQ R8, DI
	VZEROALL

pair:
	VMOVDQU (DI), Y8
	VMOVDQU 32(DI), Y9
	YROW((SI), Y0, Y1)
	YROW((SI)(DX*1), Y2, Y3)
	YROW((SI)(DX*2), Y4, Y5)
	YROW((SI)(BX*1), Y6, Y7)
	ADVANCE
	JNZ     pair

	MOVQ    tile_scale(AX), SI
	VMOVUPS (SI)(R8*1), Y8
	VMOVUPS 32(SI)(R8*1), Y9
	MOVQ    tile_bias(AX), SI
	VMOVUPS (SI)(R8*1), Y10
	VMOVUPS 32(SI)(R8*1), Y11
	MOVQ    tile_srcScale(AX), SI
	MOVQ    tile_dst(AX), DI
	MOVQ    tile_out(AX), DX
	YSTORE(Y0, Y1)
	YSTORE(Y2, Y3)
	YSTORE(Y4, Y5)
	YSTORE(Y6, Y7)
	XORQ    $64, R8
	JNZ     half
	VZEROUPPER
	RET
