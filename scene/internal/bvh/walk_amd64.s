//go:build !purego

#include "funcdata.h"
#include "go_asm.h"
#include "textflag.h"
#include "walk_amd64.h"
#include "steps_amd64.h"

// The walk of the wide layout, after Fuetterling, Lojewski, Pfreundt, Hamann and
// Ebert: a node stores the order of its children for each octant, so those that
// a ray hits are pushed by one permutation and no branch. The triangle test
// takes exactly steps 1, 2, 4 and 5 of raySpace.intersect, for four triangles at
// once, and leaves to Go any that needs the others.
//
// A ray visits only a few nodes, and each waits for the box tests of the one before.
// Where the next child is chosen by branches instead, the processor predicts it and need
// not wait. That pays if the last ray went the same way, as a sensor's did, and costs
// otherwise. So a walk compares its direction with the one that the last walk left in this
// frame. Whatever else may be lying there, both ways choose the same child.
//
//	Y0-Y2  1/direction       DI   the tree
//	Y3-Y5  origin/direction  SI   the stack's height
//	Y6     the best distance AX   the child to visit
//	R8-R10 near planes       R14  the table compress
//	R11-R13 far planes       R15  the stack frame, aligned

// func walkAVX2(t *BLAS, q *Query, filters *[]Filter, best *Hit) bool
//
// The frame holds the 48 bytes of a call, and then, aligned, 320 bytes and two arrays of wideDepth words.
TEXT ·walkAVX2(SB), 0, $3856-33
	NO_LOCAL_POINTERS
	LEAQ (48+31)(SP), R15
	ANDQ $~31, R15
	MOVL $0, LEFT(R15)
	CMPB ·hasAVX2(SB), $0
	JEQ  portable
	MOVQ t+0(FP), DI
	MOVQ q+8(FP), BX

	LOAD3(Query_Direction, Y8)
	LOAD3(Query_Origin, Y7)
	START_SLAB
	START_ORDER
	CHECK_VALID
	COMPARE_LAST

	// As newRaySpace: the first longest axis becomes Z, and the next two X and Y.
	VPCMPEQD  X9, X11, X11
	VMOVMSKPS X11, CX
	TZCNTL    CX, CX
	LEAQ      axes<>(SB), AX
	VMOVDQU   (AX)(CX*4), X9
	VMOVDQU   24(AX)(CX*4), X11
	VMOVDQA   X11, ROWS(R15)
	VPERMILPS X9, X7, X7
	VPERMILPS X9, X8, X8
	VPERMILPS X9, X10, X10
	VPERMILPS $0xaa, X10, X10
	VMULPS    X10, X8, X8
	VXORPS    sign<>(SB), X10, X10
	VMOVAPS   X7, ORIGIN(R15)
	VMOVAPS   X8, SHEARS(R15)
	VMOVAPS   X10, SCALE(R15)

	LEAQ  ·compress(SB), R14
	XORL  SI, SI
	MOVL  SI, (CHILDREN-4)(R15) // what an empty stack prefetches
	MOVL  Query_Root(BX), AX
	TESTL AX, AX
	JS    leaf

	PCALIGN $32

node:
	CMPQ      AX, (BLAS_nodes+8)(DI)
	JAE       giveUp
	RORXQ     $56, AX, BX
	ADDQ      BLAS_nodes(DI), BX
	DISTANCE(0, R8, Y0, Y3, Y7)
	DISTANCE(1, R9, Y1, Y4, Y8)
	DISTANCE(2, R10, Y2, Y5, Y9)
	DISTANCE(0, R11, Y0, Y3, Y10)
	DISTANCE(1, R12, Y1, Y4, Y11)
	DISTANCE(2, R13, Y2, Y5, Y12)
	TEST_BOXES
	DESCEND

leaf:
	ANDL $0x7fffffff, AX
	CMPQ AX, (BLAS_packets+8)(DI)
	JAE  giveUp
	MOVL AX, PACKET(R15)
	LEAQ (AX)(AX*2), BX
	SHLQ $6, BX
	ADDQ BLAS_packets(DI), BX

	// A scattered ray waits for memory, so fetch the child on top of the stack as well.
	CMPB       SCATTERED(R15), $0
	JEQ        shear
	MOVL       (CHILDREN-4)(R15)(SI*4), AX
	RORXQ      $56, AX, DX
	ADDQ       BLAS_nodes(DI), DX
	ADDL       AX, AX
	LEAQ       (AX)(AX*2), AX
	RORXQ      $59, AX, AX
	MOVQ       BLAS_packets(DI), CX
	LEAQ       (CX)(AX*1), AX
	CMOVQCS    AX, DX // if the doubling carried leafBit
	PREFETCHT0 (DX)
	PREFETCHT0 64(DX)
	PREFETCHT0 128(DX)
	PREFETCHT0 192(DX)

shear:
	// Step 1: shear the vertices. A register holds corners a and b, or b and c. Every coordinate
	// is negated, which saves loads, and cancels in the edge functions and in SCALE.
	MOVL         (ROWS+8)(R15), AX
	VBROADCASTSS (ORIGIN+8)(R15), Y8
	VSUBPS       (BX)(AX*1), Y8, Y7
	VSUBPS       16(BX)(AX*1), Y8, Y8
	SHEAR(0, Y9, Y10)
	SHEAR(1, Y11, Y12)

	// Step 2: the edge functions, and their signs.
	VMULPS       Y10, Y11, Y13
	VMULPS       Y12, Y9, Y14
	VEXTRACTF128 $1, Y10, X10 // c.x
	VEXTRACTF128 $1, Y12, X12 // c.y
	VSUBPS       Y14, Y13, Y13 // w and u
	VMULPS       X9, X12, X14
	VMULPS       X11, X10, X15
	VSUBPS       X15, X14, X14 // v

	// Step 5's width is summed now, to free registers.
	ABS(Y9, Y9)
	ABS(Y11, Y11)
	ABS(X10, X10)
	ABS(X12, X12)
	VADDPS       X11, X9, X15
	VEXTRACTF128 $1, Y9, X9
	VEXTRACTF128 $1, Y11, X11
	VADDPS       X9, X15, X9
	VADDPS       X11, X9, X9
	VADDPS       X10, X9, X9
	VADDPS       X12, X9, X9 // width

	// The larger of the least and minus the greatest is negative if the signs are mixed,
	// zero on an edge, and NaN in an empty lane.
	VEXTRACTF128 $1, Y13, X10 // u
	VMINPS       X13, X10, X11
	VMAXPS       X13, X10, X12
	VMINPS       X14, X11, X11
	VMAXPS       X14, X12, X12
	VXORPS       sign<>(SB), X12, X12
	VMAXPS       X12, X11, X11
	VXORPS       X15, X15, X15
	VCMPPS       $0x1d, X15, X11, X12
	VMOVMSKPS    X12, AX
	TESTL        AX, AX
	JNZ          inside

pop:
	VISIT_NEXT

inside:
	VCMPPS $0x1e, X15, X11, X15 // not on an edge

	// Step 4: interpolate the depth.
	VADDPS       X14, X10, X10
	VADDPS       X13, X10, X10 // det
	VEXTRACTF128 $1, Y8, X12
	VSUBPS       X7, X8, X11 // db
	VSUBPS       X7, X12, X12 // dc
	VMULPS       X11, X14, X14
	VMULPS       X12, X13, X13
	VADDPS       X13, X14, X13
	VDIVPS       X10, X13, X13
	VADDPS       X13, X7, X7 // depth
	VMULPS       SCALE(R15), X7, X13
	VMOVAPS      X13, DIST(R15)

	// Step 5: compare the condition number with its limit.
	ABS(X7, X7)
	ABS(X10, X10)
	ABS(X11, X11)
	ABS(X12, X12)
	VADDPS    X12, X11, X11 // depthSpan
	VMULPS    X9, X11, X12
	VADDPS    X11, X9, X9
	VADDPS    X7, X9, X9
	VMULPS    X9, X12, X12
	VMULPS    X7, X10, X10
	VMULPS    maxCondition<>(SB), X10, X10
	VCMPPS    $0x11, X10, X12, X12
	VANDPS    X12, X15, X9 // accurate
	VCMPPS    $0x1d, MIN(R15), X13, X10
	VCMPPS    $0x12, X6, X13, X11
	VANDPS    X11, X10, X10
	VMOVMSKPS X9, CX
	VMOVMSKPS X10, DX
	ANDL      AX, DX
	ANDNL     AX, CX, AX
	MOVL      AX, DEFERRED(R15)
	ANDL      CX, DX // accurate, inside and in range
	JZ        backlog
	MOVQ      q+8(FP), R14

consider:
	// As Hit.consider, for the lanes in DX. DI and R14 are borrowed.
	TZCNTL DX, CX
	CMPB   SCATTERED(R15), $0
	JNE    filter
	MOVL   $-1, CX

predictLane:
	INCL CX
	BTL  CX, DX
	JCC  predictLane

filter:
	VBROADCASTSS DIST(R15)(CX*4), Y7
	MOVL         packet_slot(BX)(CX*4), AX
	ADDL         Query_Base(R14), AX
	MOVL         AX, SLOT(R15)
	MOVQ         filters+16(FP), DI
	CMPQ         AX, 8(DI)
	JAE          giveUp
	SHLQ         $4, AX
	ADDQ         (DI), AX
	MOVL         Query_Mask(R14), DI
	TESTL        DI, Filter_Mask(AX)
	JZ           nextLane
	MOVL         Query_Ignore(R14), DI
	CMPL         DI, Filter_Parent(AX)
	JE           nextLane
	MOVL         Filter_Instance(AX), AX
	CMPL         DI, AX
	JE           nextLane
	MOVQ         best+24(FP), DI
	VUCOMISS     MIN(R15), X7
	JE           atMin
	VUCOMISS     X6, X7
	JAE          notNearer

accept:
	VMOVAPS Y7, Y6
	VMOVSS  X7, Hit_Distance(DI)
	MOVL    AX, Hit_Instance(DI)
	MOVL    packet_index(BX)(CX*4), AX
	MOVL    AX, Hit_Triangle(DI)
	MOVL    SLOT(R15), AX
	MOVL    AX, Hit_Slot(DI)
	MOVL    PACKET(R15), AX
	LEAL    (CX)(AX*4), AX
	MOVL    AX, Hit_Primitive(DI)
	MOVB    $1, (LEFT+backlog_found)(R15)
	CMPB    Query_Any(R14), $0
	JNE     done

nextLane:
	BLSRL DX, DX
	JNZ   consider

	// Most often nothing is left to do. The complement counts any entry after the eighth as near.
	VMOVDQU   NEARS(R15), Y7
	VPCMPGTD  Y6, Y7, Y8
	VMOVMSKPS Y8, CX
	NOTL      CX
	BZHIL     SI, CX, CX
	ORL       DEFERRED(R15), CX
	JZ        done

	MOVQ t+0(FP), DI
	LEAQ ·compress(SB), R14
	PRUNE

backlog:
	MOVL  DEFERRED(R15), DX
	TESTL DX, DX
	JZ    pop

postpone:
	MOVBLZX (LEFT+backlog_count)(R15), CX
	CMPL    CX, $((backlog__size-backlog_primitives)/4)
	JAE     giveUp
	MOVL    PACKET(R15), BX
	TZCNTL  DX, AX
	LEAL    (AX)(BX*4), AX
	MOVL    AX, (LEFT+backlog_primitives)(R15)(CX*4)
	INCB    (LEFT+backlog_count)(R15)
	BLSRL   DX, DX
	JNZ     postpone
	JMP     pop

	PREDICT

notNearer:
	JA   nextLane
	CMPL AX, Hit_Instance(DI)
	JB   accept
	JA   nextLane
	MOVL packet_index(BX)(CX*4), AX
	CMPL AX, Hit_Triangle(DI)
	JAE  nextLane
	MOVL Hit_Instance(DI), AX
	JMP  accept

atMin:
	BLSIL DX, CX
	ORL   CX, DEFERRED(R15)
	JMP   nextLane

done:
	VZEROUPPER
	CMPB (LEFT+backlog_count)(R15), $0
	JNE  finish
	MOVB (LEFT+backlog_found)(R15), AX
	MOVB AX, ret+32(FP)
	RET

giveUp:
	VZEROUPPER

portable:
	MOVB $1, (LEFT+backlog_gaveUp)(R15)

finish:
	MOVQ t+0(FP), AX
	MOVQ AX, 0(SP)
	MOVQ q+8(FP), AX
	MOVQ AX, 8(SP)
	MOVQ filters+16(FP), AX
	MOVQ AX, 16(SP)
	MOVQ best+24(FP), AX
	MOVQ AX, 24(SP)
	LEAQ LEFT(R15), AX
	MOVQ AX, 32(SP)
	CALL ·finishWide(SB)
	MOVB 40(SP), AX
	MOVB AX, ret+32(FP)
	RET
