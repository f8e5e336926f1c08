// The steps that the walks of walk_amd64.s and top_amd64.s share. Each is used once in a function.

// START_SLAB is newSlab, for the origin in Y7 and the direction in Y8. It leaves the direction's signs in
// DX, its magnitudes in Y9, its reciprocal in Y10 and its longest component in Y11.
#define START_SLAB \
	VMOVMSKPS X8, DX;                   \
	ABS(Y8, Y9);                        \
	VPERMILPS $0x09, Y9, Y10;           \
	VPERMILPS $0x52, Y9, Y11;           \
	VPMAXSD   Y9, Y10, Y10;             \
	VPMAXSD   Y10, Y11, Y11;            \
	VPSUBD    minSlope<>(SB), Y11, Y10; \
	VPMAXSD   Y9, Y10, Y10;             \
	VXORPS    Y8, Y9, Y12;              \
	VORPS     Y12, Y10, Y10;            \
	VMOVUPS   one<>(SB), Y12;           \
	VDIVPS    Y10, Y12, Y10;            \
	VMULPS    Y7, Y10, Y12;             \
	SPREAD(Y10, Y0, Y1, Y2);            \
	SPREAD(Y12, Y3, Y4, Y5)

// START_ORDER sets what the box tests need of the signs in DX and of the query in BX. For Query.Any
// the shift is 32, which leaves nothing of a node's order; see sortForShadows.
#define START_ORDER \
	MOVL         $32, AX;             \
	PLANES(0, R8, R11);               \
	PLANES(1, R9, R12);               \
	PLANES(2, R10, R13);              \
	ANDL         $7, DX;              \
	LEAL         (DX)(DX*2), DX;      \
	VPXOR        Y13, Y13, Y13;       \
	CMPB         Query_Any(BX), $0;   \
	JEQ          ordered;             \
	MOVL         $32, DX;             \
	VPMOVZXBD    lanes<>(SB), Y13;    \
ordered:                              \
	VMOVDQA      Y13, LANES(R15);     \
	VMOVD        DX, X12;             \
	VPBROADCASTD X12, Y12;            \
	VMOVAPS      Y12, OCTANT(R15);    \
	VBROADCASTSS Query_Min(BX), Y12;  \
	VMOVAPS      Y12, MIN(R15);       \
	MOVQ         best+24(FP), AX;     \
	VBROADCASTSS Hit_Distance(AX), Y6

// CHECK_VALID leaves to Go a query that is not clearly Valid.
#define CHECK_VALID \
	ABS(X7, X12);                      \
	VPSUBD   farther<>(SB), X12, X12;  \
	VPMAXSD  X11, X12, X12;            \
	VPCMPGTD longest<>(SB), X12, X12;  \
	VPSUBD   shortest<>(SB), X11, X13; \
	VPOR     X13, X12, X12;            \
	VTESTPS  X12, X12;                 \
	JNZ      giveUp

// COMPARE_LAST compares the direction with the last, by signs and exponents.
#define COMPARE_LAST \
	VPXOR   LAST(R15), X8, X12; \
	VMOVAPS X8, LAST(R15);      \
	VPTEST  roughly<>(SB), X12; \
	SETNE   SCATTERED(R15)

// TEST_BOXES sets in CX, in the ray's order, the children of the node at BX that it enters, or goes to pop.
// Y7-Y9 are the distances of their near planes, and Y10-Y12 of their far ones. The stack holds near - slackULPs.
#define TEST_BOXES \
	VMOVDQU   wideNode_order(BX), Y13;      \
	VPSRLVD   OCTANT(R15), Y13, Y13;        \
	VPOR      LANES(R15), Y13, Y13;         \
	VPERMD    wideNode_child(BX), Y13, Y14; \
	VMOVDQA   Y14, SORTED(R15);             \
	VPMAXSD   Y8, Y7, Y7;                   \
	VPMAXSD   MIN(R15), Y9, Y9;             \
	VPMAXSD   Y9, Y7, Y7;                   \
	VPMINSD   Y11, Y10, Y10;                \
	VPMINSD   Y6, Y12, Y12;                 \
	VPMINSD   Y12, Y10, Y10;                \
	VPSUBD    slack<>(SB), Y7, Y7;          \
	VPCMPGTD  Y10, Y7, Y10;                 \
	VPERMD    Y10, Y13, Y10;                \
	VMOVMSKPS Y10, CX;                      \
	XORL      $0xff, CX;                    \
	JZ        pop

// DESCEND puts the children in CX on the stack, but for the nearest. It goes on with that if it is a leaf.
#define DESCEND \
	CMPB SCATTERED(R15), $0;               \
	JEQ  predict;                          \
	BSRL CX, AX;                           \
	MOVL SORTED(R15)(AX*4), AX;            \
push:                                      \
	CMPL      SI, $(const_wideDepth-8);    \
	JA        giveUp;                      \
	VPMOVZXBD (R14)(CX*8), Y8;             \
	VPERMD    Y13, Y8, Y8;                 \
	VPERMD    wideNode_child(BX), Y8, Y14; \
	VPERMD    Y7, Y8, Y7;                  \
	VMOVDQU   Y14, CHILDREN(R15)(SI*4);    \
	VMOVDQU   Y7, NEARS(R15)(SI*4);        \
	POPCNTL   CX, CX;                      \
	LEAL      -1(SI)(CX*1), SI;            \
	TESTL     AX, AX;                      \
	JNS       node

// PREDICT is the part of DESCEND that chooses the nearest child by branches.
#define PREDICT \
predict:               \
	CMPL CX, $(1<<4);  \
	JB   below4;       \
	CMPL CX, $(1<<6);  \
	JB   below6;       \
	EITHER(6, below7); \
below6:                \
	EITHER(4, below5); \
below4:                \
	CMPL CX, $(1<<2);  \
	JB   below2;       \
	EITHER(2, below3); \
below2:                \
	EITHER(0, below1)

// VISIT_NEXT goes on with the child on top of the stack.
#define VISIT_NEXT \
	DECL  SI;                      \
	JS    done;                    \
	MOVL  CHILDREN(R15)(SI*4), AX; \
	TESTL AX, AX;                  \
	JNS   node;                    \
	JMP   leaf

// PRUNE drops from the stack what lies beyond the best hit, eight at a time.
#define PRUNE \
	MOVL SI, DX;                           \
	XORL BX, BX;                           \
	XORL SI, SI;                           \
prune:                                     \
	VMOVDQU   NEARS(R15)(BX*4), Y7;        \
	VPCMPGTD  Y6, Y7, Y8;                  \
	VMOVMSKPS Y8, CX;                      \
	XORL      $0xff, CX;                   \
	MOVL      $8, AX;                      \
	CMPL      DX, AX;                      \
	CMOVLLT   DX, AX;                      \
	BZHIL     AX, CX, CX;                  \
	VPMOVZXBD (R14)(CX*8), Y8;             \
	VPERMD    CHILDREN(R15)(BX*4), Y8, Y9; \
	VPERMD    Y7, Y8, Y7;                  \
	VMOVDQU   Y9, CHILDREN(R15)(SI*4);     \
	VMOVDQU   Y7, NEARS(R15)(SI*4);        \
	POPCNTL   CX, CX;                      \
	ADDL      CX, SI;                      \
	ADDL      $8, BX;                      \
	SUBL      $8, DX;                      \
	JG        prune
