//go:build !purego

#include "funcdata.h"
#include "go_asm.h"
#include "textflag.h"
#include "walk_amd64.h"
#include "steps_amd64.h"

// The walk of a WideTLAS. It takes the nodes as walk_amd64.s does, with the same registers and
// frame, and calls that walk for each leaf. Where that keeps what triangles need, this keeps:
#define INV     144 // 1/direction
#define SHIFT   160 // origin/direction
#define TIMES   176 // the time, with the sign of each of the direction's components
#define HEIGHT  192 // the stack's, during a call
#define ENTERED 196 // the slot of the instance that the query is in, unless the time is zero
#define LEAF    200 // the index of the leaf, during a call
#define SIGNS   204 // of the direction
#define TIME    208 // without its sign
#define START   256 // TopRay.Origin, and then the direction
#define FROM    288 // TopRay.From

// From a row-major matrix of three by three, its first column in each half.
DATA column<>+0(SB)/8, $(0|3<<32)
DATA column<>+8(SB)/8, $(6|6<<32)
DATA column<>+16(SB)/8, $(0|3<<32)
DATA column<>+24(SB)/8, $(6|6<<32)
GLOBL column<>(SB), RODATA|NOPTR, $32

// FRAME sets R15, which a call does not keep.
#define FRAME \
	LEAQ (48+31)(SP), R15; \
	ANDQ $~31, R15

// LOAD3D reads three doubles one by one, as LOAD3 does floats. y gets x, y, z and z.
#define LOAD3D(at, y) \
	VBROADCASTSD at(BX), y;        \
	VBROADCASTSD (at+8)(BX), Y14;  \
	VBROADCASTSD (at+16)(BX), Y15; \
	VBLENDPD     $0x2, Y14, y, y;  \
	VBLENDPD     $0xc, Y15, y, y

// GROWN is DISTANCE for both planes of an axis, which move apart at the speeds in Y13.
#define GROWN(axis, nearPlane, farPlane, inv, shift, near, far) \
	VBROADCASTSS (TIMES+4*axis)(R15), Y14;         \
	VMOVUPS      (64*axis)(BX)(nearPlane*1), near; \
	VMOVUPS      (64*axis)(BX)(farPlane*1), far;   \
	VFNMADD231PS Y13, Y14, near;                   \
	VFMADD231PS  Y13, Y14, far;                    \
	VFMSUB213PS  shift, inv, near;                 \
	VFMSUB213PS  shift, inv, far

// func walkTopAVX2(t *WideTLAS, q *Query, filters *[]Filter, best *Hit, r *TopRay) (found, gaveUp bool)
TEXT ·walkTopAVX2(SB), 0, $3856-42
	NO_LOCAL_POINTERS
	MOVB $0, found+40(FP)
	MOVB $0, gaveUp+41(FP)
	CMPB ·hasAVX2(SB), $0
	JEQ  portable
	FRAME
	MOVQ t+0(FP), DI
	MOVQ r+32(FP), CX

	MOVQ         TopRay_Direction(CX), BX
	LOAD3(0, Y8)
	MOVQ         TopRay_Origin(CX), BX
	LOAD3(0, Y7)
	VPBLENDD     $0xf0, Y8, Y7, Y9
	VMOVAPS      Y9, START(R15)
	MOVQ         TopRay_From(CX), BX
	LOAD3D(0, Y9)
	VMOVAPD      Y9, FROM(R15)
	VPERMPD      $0xa4, WideTLAS_origin(DI), Y10
	VSUBPD       Y10, Y9, Y9
	VCVTPD2PSY   Y9, X9
	VADDPS       X7, X9, X7
	VINSERTF128  $1, X7, Y7, Y7
	VBROADCASTSS TopRay_Time(CX), X9
	ABS(X9, X9)
	VMOVSS       X9, TIME(R15)
	VANDPS       sign<>(SB), X8, X10
	VORPS        X9, X10, X10
	VMOVAPS      X10, TIMES(R15)

	MOVQ    q+8(FP), BX
	START_SLAB
	VMOVAPS X10, INV(R15)
	VMOVAPS X12, SHIFT(R15)
	MOVL    DX, SIGNS(R15)
	START_ORDER
	CHECK_VALID
	COMPARE_LAST
	LEAQ    ·compress(SB), R14
	MOVL    $-1, ENTERED(R15)
	XORL    SI, SI
	XORL    AX, AX

	PCALIGN $32

node:
	CMPQ   AX, (WideTLAS_nodes+8)(DI)
	JAE    giveUp
	IMUL3Q $movingNode__size, AX, BX
	ADDQ   WideTLAS_nodes(DI), BX
	CMPL   TIME(R15), $0
	JNE    grow
	DISTANCE(0, R8, Y0, Y3, Y7)
	DISTANCE(1, R9, Y1, Y4, Y8)
	DISTANCE(2, R10, Y2, Y5, Y9)
	DISTANCE(0, R11, Y0, Y3, Y10)
	DISTANCE(1, R12, Y1, Y4, Y11)
	DISTANCE(2, R13, Y2, Y5, Y12)

test:
	TEST_BOXES
	DESCEND

leaf:
	ANDL $0x7fffffff, AX
	CMPQ AX, (WideTLAS_Leaves+8)(DI)
	JAE  giveUp
	MOVL AX, LEAF(R15)
	LEAQ (AX)(AX*2), AX
	MOVQ WideTLAS_Leaves(DI), DX
	LEAQ (DX)(AX*8), DX

	// As Filter.Passes.
	MOVL  TopLeaf_Slot(DX), AX
	MOVQ  filters+16(FP), BX
	CMPQ  AX, 8(BX)
	JAE   giveUp
	MOVQ  q+8(FP), CX
	MOVL  AX, Query_Base(CX)
	SHLQ  $4, AX
	ADDQ  (BX), AX
	MOVL  Query_Mask(CX), BX
	TESTL BX, Filter_Mask(AX)
	JZ    pop
	MOVL  Query_Ignore(CX), BX
	CMPL  BX, Filter_Parent(AX)
	JE    pop
	CMPL  BX, Filter_Instance(AX)
	JE    pop

	MOVL TopLeaf_Root(DX), AX
	MOVL AX, Query_Root(CX)
	MOVL SI, HEIGHT(R15)
	CMPL TIME(R15), $0
	JNE  enterLater

	// Take the ray into the mesh: its origin in the low half, and its direction in the high one.
	MOVQ        TopLeaf_Placement(DX), BX
	VPERMPD     $0xf9, (Placement_Pivot-8)(BX), Y8
	VMOVAPD     FROM(R15), Y7
	VSUBPD      Y8, Y7, Y7
	VCVTPD2PSY  Y7, X7
	VADDPS      START(R15), X7, X7
	VINSERTF128 $1, (START+16)(R15), Y7, Y7
	SPREAD(Y7, Y8, Y9, Y10)
	VMOVDQU     column<>(SB), Y14
	VPERMPS     Placement_Inverse(BX), Y14, Y11
	VPERMPS     (Placement_Inverse+4)(BX), Y14, Y12
	VPERMPS     (Placement_Inverse+8)(BX), Y14, Y13
	VMULPS      Y8, Y11, Y8
	VMULPS      Y9, Y12, Y9
	VMULPS      Y10, Y13, Y10
	VADDPS      Y9, Y8, Y8
	VADDPS      Y10, Y8, Y8
	VPERMILPS   $0xf9, (Placement_Offset-4)(BX), X7
	VADDPS      X7, X8, X7
	VMOVUPS     X7, Query_Origin(CX) // and the word after it
	VEXTRACTF128 $1, Y8, X8
	VMOVQ       X8, Query_Direction(CX)
	VEXTRACTPS  $2, X8, (Query_Direction+8)(CX)

trace:
	MOVQ TopLeaf_Tree(DX), AX
	MOVQ AX, 0(SP)
	MOVQ CX, 8(SP)
	MOVQ filters+16(FP), AX
	MOVQ AX, 16(SP)
	MOVQ best+24(FP), AX
	MOVQ AX, 24(SP)
	CALL ·walkAVX2(SB)
	FRAME
	MOVL HEIGHT(R15), SI
	LEAQ ·compress(SB), R14
	MOVQ best+24(FP), AX
	VBROADCASTSS Hit_Distance(AX), Y6
	CMPB 32(SP), $0
	JEQ  resume

	// Most often nothing is left to do. The complement counts any entry after the eighth as near.
	MOVB      $1, found+40(FP)
	VMOVDQU   NEARS(R15), Y7
	VPCMPGTD  Y6, Y7, Y8
	VMOVMSKPS Y8, CX
	NOTL      CX
	BZHIL     SI, CX, CX
	JZ        done
	MOVQ      q+8(FP), AX
	CMPB      Query_Any(AX), $0
	JNE       done
	PRUNE

resume:
	MOVQ         t+0(FP), DI
	VBROADCASTSS INV(R15), Y0
	VBROADCASTSS (INV+4)(R15), Y1
	VBROADCASTSS (INV+8)(R15), Y2
	VBROADCASTSS SHIFT(R15), Y3
	VBROADCASTSS (SHIFT+4)(R15), Y4
	VBROADCASTSS (SHIFT+8)(R15), Y5
	MOVL         SIGNS(R15), DX
	MOVL         $32, AX
	PLANES(0, R8, R11)
	PLANES(1, R9, R12)
	PLANES(2, R10, R13)

pop:
	VISIT_NEXT

grow:
	VMOVUPS movingNode_speed(BX), Y13
	GROWN(0, R8, R11, Y0, Y3, Y7, Y10)
	GROWN(1, R9, R12, Y1, Y4, Y8, Y11)
	GROWN(2, R10, R13, Y2, Y5, Y9, Y12)
	JMP     test

enterLater:
	// Go undoes the motion, once for consecutive branches of an instance.
	MOVL TopLeaf_Slot(DX), AX
	CMPL AX, ENTERED(R15)
	JEQ  trace
	MOVL AX, ENTERED(R15)
	MOVL AX, 8(SP)
	MOVQ r+32(FP), AX
	MOVQ AX, 0(SP)
	VZEROUPPER
	CALL ·enterInstance(SB)
	FRAME
	MOVQ t+0(FP), DI
	MOVL LEAF(R15), AX
	LEAQ (AX)(AX*2), AX
	MOVQ WideTLAS_Leaves(DI), DX
	LEAQ (DX)(AX*8), DX
	MOVQ q+8(FP), CX
	JMP  trace

	PREDICT

done:
	VZEROUPPER
	RET

giveUp:
	VZEROUPPER

portable:
	MOVB $1, gaveUp+41(FP)
	RET
