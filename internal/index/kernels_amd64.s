//go:build !purego

#include "textflag.h"

// Both estimate kernels look up the two nibbles of each byte of signs with a
// byte shuffle, and add the results as 16-bit words. One sum takes whole words
// and another their high bytes, which leaves the sum of the low bytes as the
// difference. No kernel may be given an empty slice.

// LOOKUP adds the entries that the bytes in IN select from LOW and HIGH.
#define LOOKUP(AND, IN, TMP, NIBBLE, LOW, HIGH, WORDS, HIGHS) \
	VPSRLW  $4, IN, TMP      \
	AND     NIBBLE, IN, IN   \
	AND     NIBBLE, TMP, TMP \
	VPSHUFB IN, LOW, IN      \
	VPSHUFB TMP, HIGH, TMP   \
	VPADDB  TMP, IN, IN      \
	VPADDW  IN, WORDS, WORDS \
	VPSRLW  $8, IN, IN       \
	VPADDW  IN, HIGHS, HIGHS

// STORE writes the sums of the low bytes, and 32 values on those of the high.
#define STORE(MOV, WORDS, HIGHS, TMP, AT) \
	VPSLLW $8, HIGHS, TMP    \
	VPSUBW TMP, WORDS, WORDS \
	MOV    WORDS, (AT)(DI)   \
	MOV    HIGHS, (AT+64)(DI)

// func estimateAVX512(signs, tables []byte, out []uint16)
TEXT ·estimateAVX512(SB), NOSPLIT, $0-72
	MOVQ         signs_base+0(FP), SI
	MOVQ         tables_base+24(FP), R8
	MOVQ         tables_len+32(FP), R9
	ADDQ         R8, R9
	MOVQ         out_base+48(FP), DI
	MOVQ         out_len+56(FP), CX
	MOVL         $0x0f0f0f0f, AX
	VPBROADCASTD AX, Z7

block:
	VPXORQ Z0, Z0, Z0
	VPXORQ Z1, Z1, Z1
	MOVQ   R8, BX

columns:
	PREFETCHT0      3072(SI)
	PREFETCHT0      3136(SI)
	VMOVDQU64       (SI), Z2
	VBROADCASTI32X4 (BX), Z4
	VBROADCASTI32X4 16(BX), Z5
	LOOKUP(VPANDQ, Z2, Z3, Z7, Z4, Z5, Z0, Z1)
	VMOVDQU64       64(SI), Z2
	VBROADCASTI32X4 32(BX), Z4
	VBROADCASTI32X4 48(BX), Z5
	LOOKUP(VPANDQ, Z2, Z3, Z7, Z4, Z5, Z0, Z1)
	ADDQ            $128, SI
	ADDQ            $64, BX
	CMPQ            BX, R9
	JB              columns

	STORE(VMOVDQU64, Z0, Z1, Z2, 0)
	ADDQ $128, DI
	SUBQ $64, CX
	JG   block
	VZEROUPPER
	RET

// func estimateAVX2(signs, tables []byte, out []uint16)
TEXT ·estimateAVX2(SB), NOSPLIT, $0-72
	MOVQ         signs_base+0(FP), SI
	MOVQ         tables_base+24(FP), R8
	MOVQ         tables_len+32(FP), R9
	ADDQ         R8, R9
	MOVQ         out_base+48(FP), DI
	MOVQ         out_len+56(FP), CX
	MOVL         $0x0f0f0f0f, AX
	VMOVD        AX, X7
	VPBROADCASTD X7, Y7

block:
	VPXOR Y0, Y0, Y0
	VPXOR Y1, Y1, Y1
	VPXOR Y8, Y8, Y8
	VPXOR Y9, Y9, Y9
	MOVQ  R8, BX

column:
	PREFETCHT0     3072(SI)
	VBROADCASTI128 (BX), Y4
	VBROADCASTI128 16(BX), Y5
	VMOVDQU        (SI), Y2
	LOOKUP(VPAND, Y2, Y3, Y7, Y4, Y5, Y0, Y1)
	VMOVDQU        32(SI), Y2
	LOOKUP(VPAND, Y2, Y3, Y7, Y4, Y5, Y8, Y9)
	ADDQ           $64, SI
	ADDQ           $32, BX
	CMPQ           BX, R9
	JB             column

	STORE(VMOVDQU, Y0, Y1, Y2, 0)
	STORE(VMOVDQU, Y8, Y9, Y2, 32)
	ADDQ $128, DI
	SUBQ $64, CX
	JG   block
	VZEROUPPER
	RET

// func atLeastAVX2(values []uint16, floor uint16, out []uint64)
TEXT ·atLeastAVX2(SB), NOSPLIT, $0-56
	MOVQ         values_base+0(FP), SI
	MOVQ         values_len+8(FP), CX
	MOVWLZX      floor+24(FP), AX
	MOVQ         out_base+32(FP), DI
	VMOVD        AX, X0
	VPBROADCASTW X0, Y0
	VPXOR        Y3, Y3, Y3

half:
	// The floor less a value saturates at zero when the value reaches it.
	VPSUBUSW  (SI), Y0, Y1
	VPSUBUSW  32(SI), Y0, Y2
	VPCMPEQW  Y3, Y1, Y1
	VPCMPEQW  Y3, Y2, Y2
	VPACKSSWB Y2, Y1, Y1
	VPERMQ    $0xd8, Y1, Y1
	VPMOVMSKB Y1, AX
	MOVL      AX, (DI)
	ADDQ      $64, SI
	ADDQ      $4, DI
	SUBQ      $32, CX
	JG        half
	VZEROUPPER
	RET

// func dotAVX2(a []int16, b []int8) int32
TEXT ·dotAVX2(SB), NOSPLIT, $0-52
	MOVQ  a_base+0(FP), SI
	MOVQ  a_len+8(FP), CX
	MOVQ  b_base+24(FP), DI
	VPXOR Y0, Y0, Y0
	VPXOR Y1, Y1, Y1

step:
	VPMOVSXBW (DI), Y2
	VPMOVSXBW 16(DI), Y3
	VPMADDWD  (SI), Y2, Y2
	VPMADDWD  32(SI), Y3, Y3
	VPADDD    Y2, Y0, Y0
	VPADDD    Y3, Y1, Y1
	ADDQ      $64, SI
	ADDQ      $32, DI
	SUBQ      $32, CX
	JG        step

	VPADDD       Y1, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPADDD       X1, X0, X0
	VPHADDD      X0, X0, X0
	VPHADDD      X0, X0, X0
	VMOVD        X0, AX
	MOVL         AX, ret+48(FP)
	VZEROUPPER
	RET

// func largestAVX2(v []float32) uint32
TEXT ·largestAVX2(SB), NOSPLIT, $0-28
	MOVQ     v_base+0(FP), SI
	MOVQ     v_len+8(FP), CX
	VPCMPEQD Y2, Y2, Y2
	VPSRLD   $1, Y2, Y2
	VPXOR    Y0, Y0, Y0

step:
	VPAND   (SI), Y2, Y1
	VPMAXUD Y1, Y0, Y0
	ADDQ    $32, SI
	SUBQ    $8, CX
	JG      step

	VEXTRACTI128 $1, Y0, X1
	VPMAXUD      X1, X0, X0
	VPSHUFD      $0x4e, X0, X1
	VPMAXUD      X1, X0, X0
	VPSHUFD      $0xb1, X0, X1
	VPMAXUD      X1, X0, X0
	VMOVD        X0, AX
	MOVL         AX, ret+24(FP)
	VZEROUPPER
	RET

// func roundAVX2(v []float32, scale float32, row []int8) int32
TEXT ·roundAVX2(SB), NOSPLIT, $0-60
	MOVQ         v_base+0(FP), SI
	MOVQ         v_len+8(FP), CX
	VBROADCASTSS scale+24(FP), Y3
	MOVQ         row_base+32(FP), DI
	VPXOR        X0, X0, X0

step:
	VMULPS       (SI), Y3, Y1
	VCVTPS2DQ    Y1, Y1
	VCVTDQ2PS    Y1, Y2
	VMOVUPS      Y2, (SI)
	VEXTRACTI128 $1, Y1, X2
	VPACKSSDW    X2, X1, X1
	VPMADDWD     X1, X1, X2
	VPADDD       X2, X0, X0
	VPACKSSWB    X1, X1, X1
	VMOVQ        X1, (DI)
	ADDQ         $32, SI
	ADDQ         $8, DI
	SUBQ         $8, CX
	JG           step

	VPHADDD X0, X0, X0
	VPHADDD X0, X0, X0
	VMOVD   X0, AX
	MOVL    AX, ret+56(FP)
	VZEROUPPER
	RET

// EIGHTH loads eight flipped numbers at AX, and moves AX on to the next eighth.
#define EIGHTH(OUT) \
	VMOVUPS (SI)(AX*1), OUT      \
	VMULPS  (BX)(AX*1), OUT, OUT \
	ADDQ    DX, AX

#define BUTTERFLY(A, B, SUM, DIFFERENCE) \
	VADDPS B, A, SUM \
	VSUBPS B, A, DIFFERENCE

#define WEAVE(LOW, HIGH, A, B, FIRST, SECOND) \
	LOW  B, A, FIRST \
	HIGH B, A, SECOND

// ROWS joins the halves of A and B into two rows of out, four rows apart.
#define ROWS(A, B, AT) \
	VPERM2F128 $0x20, B, A, Y0 \
	VPERM2F128 $0x31, B, A, Y1 \
	VMOVUPS    Y0, (AT)(DI)    \
	VMOVUPS    Y1, (AT+128)(DI)

// func mixAVX2(v, flips, out []float32)
TEXT ·mixAVX2(SB), NOSPLIT, $0-72
	MOVQ v_base+0(FP), SI
	MOVQ v_len+8(FP), DX
	SHRQ $1, DX              // the bytes in an eighth
	MOVQ flips_base+24(FP), BX
	MOVQ out_base+48(FP), DI
	XORQ CX, CX

step:
	MOVQ CX, AX
	EIGHTH(Y0)
	EIGHTH(Y1)
	EIGHTH(Y2)
	EIGHTH(Y3)
	EIGHTH(Y4)
	EIGHTH(Y5)
	EIGHTH(Y6)
	EIGHTH(Y7)

	BUTTERFLY(Y0, Y1, Y8, Y9)
	BUTTERFLY(Y2, Y3, Y10, Y11)
	BUTTERFLY(Y4, Y5, Y12, Y13)
	BUTTERFLY(Y6, Y7, Y14, Y15)
	BUTTERFLY(Y8, Y10, Y0, Y2)
	BUTTERFLY(Y9, Y11, Y1, Y3)
	BUTTERFLY(Y12, Y14, Y4, Y6)
	BUTTERFLY(Y13, Y15, Y5, Y7)
	BUTTERFLY(Y0, Y4, Y8, Y12)
	BUTTERFLY(Y1, Y5, Y9, Y13)
	BUTTERFLY(Y2, Y6, Y10, Y14)
	BUTTERFLY(Y3, Y7, Y11, Y15)

	// Transpose the eight registers.
	WEAVE(VUNPCKLPS, VUNPCKHPS, Y8, Y9, Y0, Y1)
	WEAVE(VUNPCKLPS, VUNPCKHPS, Y10, Y11, Y2, Y3)
	WEAVE(VUNPCKLPS, VUNPCKHPS, Y12, Y13, Y4, Y5)
	WEAVE(VUNPCKLPS, VUNPCKHPS, Y14, Y15, Y6, Y7)
	WEAVE(VUNPCKLPD, VUNPCKHPD, Y0, Y2, Y8, Y9)
	WEAVE(VUNPCKLPD, VUNPCKHPD, Y1, Y3, Y10, Y11)
	WEAVE(VUNPCKLPD, VUNPCKHPD, Y4, Y6, Y12, Y13)
	WEAVE(VUNPCKLPD, VUNPCKHPD, Y5, Y7, Y14, Y15)
	ROWS(Y8, Y12, 0)
	ROWS(Y9, Y13, 32)
	ROWS(Y10, Y14, 64)
	ROWS(Y11, Y15, 96)

	ADDQ $256, DI
	ADDQ $32, CX
	CMPQ CX, DX
	JB   step
	VZEROUPPER
	RET

// func signsAVX2(v []float32, out []byte)
TEXT ·signsAVX2(SB), NOSPLIT, $0-48
	MOVQ v_base+0(FP), SI
	MOVQ out_base+24(FP), DI
	MOVQ out_len+32(FP), CX

step:
	VMOVUPS   (SI), Y0
	VMOVMSKPS Y0, AX
	MOVB      AX, (DI)
	ADDQ      $32, SI
	INCQ      DI
	DECQ      CX
	JG        step
	VZEROUPPER
	RET

// func prefetch(row []int8)
TEXT ·prefetch(SB), NOSPLIT, $0-24
	MOVQ row_base+0(FP), SI
	MOVQ row_len+8(FP), CX

line:
	PREFETCHT0 (SI)
	ADDQ       $64, SI
	SUBQ       $64, CX
	JG         line
	RET
