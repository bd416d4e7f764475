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
