#include "go_asm.h"
#include "textflag.h"

#define BITS  R8
#define COUNT R9  // only the low byte counts, so a whole entry can be subtracted
#define IN    SI
#define OUT   DI
#define D     BX
#define E     AX  // the next literal or length entry, loaded ahead of its use
#define INEND R10
#define OUTEND R11
#define LEN   R12
#define DIST  R13
#define SAVED R14
#define SAVEDCOUNT R15

#define REFILL \
	SHLXQ   COUNT, (IN), CX \
	ORQ     CX, BITS        \
	MOVBLZX COUNT, CX       \
	XORL    $63, CX         \
	SHRL    $3, CX          \
	ADDQ    CX, IN          \
	ORL     $56, COUNT

#define PEEK \
	MOVL BITS, E                           \
	ANDL $((1<<const_literalBits)-1), E    \
	MOVL decoder_literals(D)(E*4), E

#define DROP(e) \
	SHRXQ e, BITS, BITS \
	SUBL  e, COUNT

#define LITERAL \
	DROP(E)        \
	SHRL $16, E    \
	MOVB E, (OUT)  \
	INCQ OUT

// VALUE consumes entry e and leaves its base plus its extra bits in v.
#define VALUE(e, v) \
	BZHIQ e, BITS, v \
	DROP(e)          \
	RORXL $8, e, CX  \
	SHRXQ CX, v, v   \
	SHRL  $16, e     \
	ADDL  e, v

// FOLLOW replaces link e with the entry that it leads to.
#define FOLLOW(e, table, width) \
	SHRQ  $width, BITS    \
	SUBL  $width, COUNT   \
	RORXL $8, e, CX       \
	ANDL  $15, CX         \
	BZHIL CX, BITS, CX    \
	SHRL  $16, e          \
	ADDL  CX, e           \
	MOVL  table(D)(e*4), e

// func symbolsBMI2(d *decoder)
TEXT ·symbolsBMI2(SB), NOSPLIT, $0-8
	MOVQ d+0(FP), D
	MOVQ decoder_bits(D), BITS
	MOVQ decoder_count(D), COUNT
	MOVQ decoder_src(D), IN
	MOVQ decoder_dst(D), OUT

	// One round refills twice, and writes two literals and a match of 258
	// bytes, rounded up to 32.
	MOVQ (decoder_src+8)(D), INEND
	LEAQ -32(IN)(INEND*1), INEND
	MOVQ (decoder_dst+8)(D), OUTEND
	LEAQ -320(OUT)(OUTEND*1), OUTEND
	ADDQ decoder_in(D), IN
	ADDQ decoder_out(D), OUT
	CMPQ IN, INEND
	JGE  done
	REFILL
	PEEK

	PCALIGN $32
round:
	// Here at least 56 bits are buffered.
	CMPQ  IN, INEND
	JGE   done
	CMPQ  OUT, OUTEND
	JGE   done
	TESTL $const_isLiteral, E
	JZ    match
	LITERAL
	PEEK
	TESTL $const_isLiteral, E
	JZ    refillmatch
	LITERAL
	PEEK
	TESTL $const_isLiteral, E
	JZ    refillmatch
	LITERAL
	PEEK
	REFILL
	JMP   round

refillmatch:
	REFILL

match:
	MOVQ  BITS, SAVED
	MOVL  COUNT, SAVEDCOUNT
	TESTL $(const_isInvalid|const_isEnd|const_isLink), E
	JNZ   rarelength

length:
	VALUE(E, LEN)
	MOVBLZX BITS, DX
	MOVL    decoder_distances(D)(DX*4), DX
	TESTL   $(const_isInvalid|const_isLink), DX
	JNZ     raredistance

distance:
	VALUE(DX, DIST)
	MOVQ OUT, DX
	SUBQ DIST, DX
	CMPQ DX, decoder_dst(D)
	JLT  undo

	// A refill loads 64 bits, whatever it counts, and a match takes at most 48.
	PEEK
	REFILL
	ADDQ OUT, LEN
	CMPL DIST, $16
	JLT  near

far:
	MOVOU (DX), X0
	MOVOU X0, (OUT)
	MOVOU 16(DX), X0
	MOVOU X0, 16(OUT)
	ADDQ  $32, DX
	ADDQ  $32, OUT
	CMPQ  OUT, LEN
	JLT   far
	MOVQ  LEN, OUT
	JMP   round

near:
	// Only the first DIST bytes of each load are right; the next store mends the rest.
	MOVOU (DX), X0

repeat:
	MOVOU X0, (OUT)
	ADDQ  DIST, OUT
	CMPQ  OUT, LEN
	JLT   repeat
	MOVQ  LEN, OUT
	JMP   round

rarelength:
	TESTL $const_isLink, E
	JZ    done
	FOLLOW(E, decoder_literals, const_literalBits)
	TESTL $(const_isInvalid|const_isEnd), E
	JNZ   undo
	TESTL $const_isLiteral, E
	JZ    length
	LITERAL
	PEEK
	REFILL
	JMP   round

raredistance:
	TESTL $const_isLink, DX
	JZ    undo
	FOLLOW(DX, decoder_distances, const_distanceBits)
	TESTL $const_isInvalid, DX
	JZ    distance

undo:
	MOVQ SAVED, BITS
	MOVL SAVEDCOUNT, COUNT

done:
	MOVBLZX COUNT, COUNT
	MOVQ    BITS, decoder_bits(D)
	MOVQ    COUNT, decoder_count(D)
	SUBQ    decoder_src(D), IN
	MOVQ    IN, decoder_in(D)
	SUBQ    decoder_dst(D), OUT
	MOVQ    OUT, decoder_out(D)
	RET

DATA  weights<>+0(SB)/8, $0x191a1b1c1d1e1f20
DATA  weights<>+8(SB)/8, $0x1112131415161718
DATA  weights<>+16(SB)/8, $0x090a0b0c0d0e0f10
DATA  weights<>+24(SB)/8, $0x0102030405060708
GLOBL weights<>(SB), RODATA|NOPTR, $32

#define TOTAL(y, x, out) \
	VEXTRACTI128 $1, y, X7  \
	VPADDD       X7, x, x   \
	VPHADDD      x, x, x    \
	VPHADDD      x, x, x    \
	VMOVD        x, out

// func sumsAVX2(p *byte, n int) (sum, weighted uint32)
TEXT ·sumsAVX2(SB), NOSPLIT, $0-24
	MOVQ     p+0(FP), SI
	MOVQ     n+8(FP), CX
	VPXOR    Y0, Y0, Y0       // zero
	VPXOR    Y1, Y1, Y1       // the bytes so far
	VPXOR    Y2, Y2, Y2       // Y1 as it stood before each 32 bytes, summed
	VPXOR    Y3, Y3, Y3       // bytes weighted within their 32
	VMOVDQU  weights<>(SB), Y4
	VPCMPEQW Y5, Y5, Y5
	VPSRLW   $15, Y5, Y5      // ones

next:
	VMOVDQU    (SI), Y6
	VPADDD     Y1, Y2, Y2
	VPSADBW    Y0, Y6, Y7
	VPADDD     Y7, Y1, Y1
	VPMADDUBSW Y4, Y6, Y6
	VPMADDWD   Y5, Y6, Y6
	VPADDD     Y6, Y3, Y3
	ADDQ       $32, SI
	SUBQ       $32, CX
	JNZ        next

	VPSLLD $5, Y2, Y2
	VPADDD Y2, Y3, Y3
	TOTAL(Y1, X1, AX)
	TOTAL(Y3, X3, DX)
	MOVL   AX, sum+16(FP)
	MOVL   DX, weighted+20(FP)
	VZEROUPPER
	RET
