// The stack frame, constants and macros of walk_amd64.s and top_amd64.s.

// The stack frame.
#define MIN       0   // eight of Query.Min
#define OCTANT    32  // eight of three times the octant, or of 32 for Query.Any
#define LANES     64  // eight zeros, or 0 to 7 for Query.Any
#define SORTED    96  // a node's children, the first to visit last
#define LAST      128 // the direction of the last walk
#define ORIGIN    144 // ox, oy and oz of raySpace
#define SHEARS    160 // sx and sy
#define SCALE     176 // four of -sz
#define ROWS      192 // the offsets in a packet of the axes kx, ky and kz
#define DIST      208 // the distances of a packet
#define PACKET    224 // its index
#define DEFERRED  228 // its lanes for the backlog
#define SLOT      232 // of the triangle that is being considered
#define SCATTERED 236 // a bool: the direction is unlike LAST
#define LEFT      240 // the backlog
#define CHILDREN  320 // the word below it is zero
#define NEARS     (CHILDREN+4*const_wideDepth)

#define EIGHT(name, bits) \
	DATA  name<>+0(SB)/8, $(bits<<32|bits);  \
	DATA  name<>+8(SB)/8, $(bits<<32|bits);  \
	DATA  name<>+16(SB)/8, $(bits<<32|bits); \
	DATA  name<>+24(SB)/8, $(bits<<32|bits); \
	GLOBL name<>(SB), RODATA|NOPTR, $32

// Sizes are compared as integers, and subtracting n<<23 divides one by 2^n.
EIGHT(magnitude, 0x7fffffff)
EIGHT(sign, 0x80000000)
EIGHT(roughly, 0xff800000)
EIGHT(one, (127<<23))
EIGHT(slack, const_slackULPs)
EIGHT(maxCondition, ((127+12)<<23))
EIGHT(minSlope, (60<<23))
EIGHT(shortest, ((127-39)<<23)) // a query is Valid if its direction's longest component is from this
EIGHT(longest, ((127+38)<<23))  // to this,
EIGHT(farther, (10<<23))        // and its origin's at most this much more

DATA lanes<>+0(SB)/8, $0x0706050403020100
GLOBL lanes<>(SB), RODATA|NOPTR, $8

// From word k, the axes that become X, Y and Z if k is the longest. From word 6+k, their ROWS.
DATA axes<>+0(SB)/8, $(1|2<<32)
DATA axes<>+8(SB)/8, $(0|1<<32)
DATA axes<>+16(SB)/8, $2
DATA axes<>+24(SB)/8, $(48|96<<32)
DATA axes<>+32(SB)/8, $(0|48<<32)
DATA axes<>+40(SB)/8, $96
GLOBL axes<>(SB), RODATA|NOPTR, $48

// LOAD3 reads three floats that Go has just stored one by one, which a single
// wide load would have to wait for. Each half of y gets x, y, z and z.
#define LOAD3(at, y) \
	VBROADCASTSS at(BX), y;        \
	VBROADCASTSS (at+4)(BX), Y14;  \
	VBROADCASTSS (at+8)(BX), Y15;  \
	VPBLENDD     $0x22, Y14, y, y; \
	VPBLENDD     $0xcc, Y15, y, y

// SPREAD copies lanes 0 to 2 of y to every lane of a, b and c.
#define SPREAD(y, a, b, c) \
	VPERMILPS $0x00, y, a; \
	VPERMILPS $0x55, y, b; \
	VPERMILPS $0xaa, y, c

// PLANES sets the offsets of an axis's near and far planes, 0 or the 32 in AX, from the signs in DX.
#define PLANES(axis, near, far) \
	RORXL $(27+axis), DX, near; \
	ANDNL AX, near, far;        \
	ANDL  AX, near

#define DISTANCE(axis, plane, inv, shift, out) \
	VMOVUPS     (64*axis)(BX)(plane*1), out; \
	VFMSUB213PS shift, inv, out

// EITHER takes the nearest child of those in CX, which is at place or at the one above.
#define EITHER(place, below) \
	CMPL CX, $(2<<place);             \
	JB   below;                       \
	MOVL (SORTED+4*place+4)(R15), AX; \
	JMP  push;                        \
below:                                \
	MOVL (SORTED+4*place)(R15), AX;   \
	JMP  push

// SHEAR takes one axis of a packet's corners into the ray's space, given their depths in Y7 and Y8.
#define SHEAR(axis, ab, bc) \
	MOVL         (ROWS+4*axis)(R15), AX;    \
	VBROADCASTSS (ORIGIN+4*axis)(R15), bc;  \
	VBROADCASTSS (SHEARS+4*axis)(R15), Y15; \
	VSUBPS       (BX)(AX*1), bc, ab;        \
	VSUBPS       16(BX)(AX*1), bc, bc;      \
	VMULPS       Y15, Y7, Y14;              \
	VMULPS       Y15, Y8, Y15;              \
	VSUBPS       Y14, ab, ab;               \
	VSUBPS       Y15, bc, bc

#define ABS(x, out) VANDPS magnitude<>(SB), x, out
