#ifndef AT_PRELUDE
#define AT_PRELUDE
// This text builds as CUDA C++ (with --fmad=false) and as C (with -ffp-contract=off).
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef struct { u32 lock, site; i64 a, b; u64 tag; } atrium_fault;
typedef struct { i64 threads; atrium_fault *fault; u64 tag, unused; } at_header;

#ifdef __CUDACC__
#pragma nv_diag_suppress 177, 550, 186, 111, 68, 514, 175, 39, 179, 69, 173, 221, 222
#define AT_FUNC static __device__ __forceinline__
#define AT_NOINLINE static __device__ __noinline__
#define AT_TABLE static __device__ const
#define AT_ZERO(T) T{}
#define AT_COPY memcpy
#define AT_MATH(f) f
typedef struct { atrium_fault *fault; u64 tag; } at_context;

// A failed check ends its thread. A trap would end every client's work.
static __device__ __noinline__ void at_report(atrium_fault *f, u64 tag, u32 site, i64 a, i64 b) {
	if (f && atomicCAS(&f->lock, 0, 1) == 0) { f->site = site; f->a = a; f->b = b; f->tag = tag; }
}
#define AT_FAIL(site, a, b) { at_report(c->fault, c->tag, site, a, b); asm volatile("exit;"); __builtin_unreachable(); }
#define AT_REACH(p, site)
#define AT_KERNEL(name, Params, bounds, call) extern "C" __global__ void __launch_bounds__ bounds name(const Params p_) { \
	const Params *p = &p_; at_context context = {p->h.fault, p->h.tag}, *c = &context; \
	kernel_Thread t = {(i64)blockIdx.x * blockDim.x + threadIdx.x, p->h.threads}; \
	if (t.index < t.count) call; }
#define AT_EXPORT(failed) at_context context = {fault, 0}, *c = &context

template <class T> AT_FUNC T AT_SELECT(bool first, T a, T b) { return first ? a : b; }
template <class T> AT_FUNC T *AT_GLOBAL(T *p) { __builtin_assume(__isGlobal(p)); return p; }
template <class T> AT_FUNC T AT_LOAD(const T *p) {
	u32 w[sizeof(T) / 4]; T v;
#pragma unroll
	for (u32 i = 0; i < sizeof(T) / 4; i += 4)
		asm("ld.global.nc.v4.u32 {%0,%1,%2,%3},[%4];" : "=r"(w[i]), "=r"(w[i+1]), "=r"(w[i+2]), "=r"(w[i+3]) : "l"(__cvta_generic_to_global((const u32 *)p + i)));
	memcpy(&v, w, sizeof v); return v;
}
// Two predicated additions. In C they become four instructions.
AT_FUNC i32 AT_UP_DOWN(i32 n, bool up, bool down) {
	asm("{.reg .pred p,q;setp.ne.u32 p,%1,0;setp.ne.u32 q,%2,0;@p add.s32 %0,%0,1;@q sub.s32 %0,%0,1;}" : "+r"(n) : "r"((u32)up), "r"((u32)down));
	return n;
}
AT_FUNC float at_rough_reciprocal(float x) { asm volatile("rcp.approx.ftz.f32 %0,%0;" : "+f"(x)); return x; }
#define at_fminf fminf
#define at_fmaxf fmaxf
#define at_fmin fmin
#define at_fmax fmax
#define at_clz32 __clz
#define at_clz64 __clzll
#define at_ctz32(x) __clz(__brev(x))
#define at_ctz64(x) __clzll(__brevll(x))
#define at_ones32 __popc
#define at_ones64 __popcll
#define at_reverse32 __brev
#define at_reverse64 __brevll
#define at_fence __threadfence
#define at_get(p) (*(volatile decltype(+*(p)) *)(p))
#define at_add atomicAdd
#define at_and atomicAnd
#define at_or atomicOr
#define at_swap atomicExch
#define AT_ATOMICS(T) \
	AT_FUNC T at_lower_##T(T *p, T v) { return atomicMin(p, v); } \
	AT_FUNC T at_raise_##T(T *p, T v) { return atomicMax(p, v); }
#define AT_CAS(T) AT_FUNC bool at_cas_##T(T *p, T old, T v) { return atomicCAS(p, old, v) == old; }

#else
#include <setjmp.h>
#include <stdbool.h>
#define AT_FUNC static __attribute__((unused))
#define AT_NOINLINE AT_FUNC __attribute__((noinline))
#define AT_TABLE static const
#define AT_ZERO(T) ((T){0})
#define AT_COPY __builtin_memcpy
#define AT_MATH(f) __builtin_##f
typedef struct { u64 lo, hi; } at_range;
typedef struct { u32 grid[3], block[3]; u64 first, last, space_lo, space_hi; const at_range *ranges; u64 range_count; } at_launch;
typedef struct { atrium_fault *fault; u64 tag; const at_launch *launch; at_range recent; jmp_buf end; } at_context;

AT_FUNC __attribute__((noreturn, cold, noinline)) void at_fail(at_context *c, u32 site, i64 a, i64 b) {
	atrium_fault *f = c->fault;
	if (f && __sync_bool_compare_and_swap(&f->lock, 0, 1)) { f->site = site; f->a = a; f->b = b; f->tag = c->tag; }
	longjmp(c->end, 1);
}
// at_reach fails a thread that follows a pointer into a buffer that its launch does not declare.
AT_FUNC __attribute__((noinline)) void at_reach(at_context *c, u64 p, u32 site) {
	const at_launch *l = c->launch;
	if (p - c->recent.lo < c->recent.hi - c->recent.lo || !l || p < l->space_lo || p >= l->space_hi) return;
	for (u64 lo = 0, hi = l->range_count; lo < hi;) {
		u64 mid = (lo + hi) / 2;
		if (p < l->ranges[mid].lo) hi = mid;
		else if (p >= l->ranges[mid].hi) lo = mid + 1;
		else { c->recent = l->ranges[mid]; return; }
	}
	at_fail(c, site, p, 0);
}
#define AT_FAIL(site, a, b) at_fail(c, site, a, b);
#define AT_REACH(p, site) at_reach(c, (u64)(p), site);
#define AT_KERNEL(name, Params, bounds, call) \
	static __attribute__((noinline)) void at_thread_##name(at_context *c, const Params *p, kernel_Thread t) { call; } \
	void name(const void *params, const at_launch *l) { \
	Params p; AT_COPY(&p, params, sizeof p); at_context c = {p.h.fault, p.h.tag, l}; \
	volatile i64 next = l->first * l->block[0]; \
	setjmp(c.end); \
	while (next < (i64)(l->last * l->block[0]) && next < p.h.threads) at_thread_##name(&c, &p, (kernel_Thread){next++, p.h.threads}); }
#define AT_EXPORT(failed) at_context context = {fault}, *c = &context; if (setjmp(c->end)) return failed

#define AT_SELECT(first, a, b) ((first) ? (a) : (b))
#define AT_GLOBAL(p) (p)
#define AT_LOAD(p) (*(p))
#define AT_UP_DOWN(n, up, down) ((n) + (up) - (down))
#define at_rough_reciprocal(x) (1 / (x))
#define AT_ORDER(T, f) \
	AT_FUNC T at_fmin##f(T a, T b) { return a < b || b != b || (a == b && __builtin_signbit(a)) ? a : b; } \
	AT_FUNC T at_fmax##f(T a, T b) { return a > b || b != b || (a == b && __builtin_signbit(b)) ? a : b; }
AT_ORDER(float, f) AT_ORDER(double, )
AT_FUNC int at_clz32(u32 x) { return x ? __builtin_clz(x) : 32; }
AT_FUNC int at_clz64(u64 x) { return x ? __builtin_clzll(x) : 64; }
AT_FUNC int at_ctz32(u32 x) { return x ? __builtin_ctz(x) : 32; }
AT_FUNC int at_ctz64(u64 x) { return x ? __builtin_ctzll(x) : 64; }
#define at_ones32 __builtin_popcount
#define at_ones64 __builtin_popcountll
AT_FUNC u64 at_reverse64(u64 x) { u64 r = 0; for (int i = 0; i < 64; i++) r = r << 1 | (x >> i & 1); return r; }
#define at_reverse32(x) (u32)(at_reverse64(x) >> 32)
#define at_fence __sync_synchronize
#define at_get(p) __atomic_load_n(p, __ATOMIC_RELAXED)
#define at_add __sync_fetch_and_add
#define at_and __sync_fetch_and_and
#define at_or __sync_fetch_and_or
#define at_swap(p, v) __atomic_exchange_n(p, v, __ATOMIC_RELAXED)
#define AT_ATOMICS(T) \
	AT_FUNC T at_lower_##T(T *p, T v) { T old; do old = at_get(p); while (old > v && !__sync_bool_compare_and_swap(p, old, v)); return old; } \
	AT_FUNC T at_raise_##T(T *p, T v) { T old; do old = at_get(p); while (old < v && !__sync_bool_compare_and_swap(p, old, v)); return old; }
#define AT_CAS(T) AT_FUNC bool at_cas_##T(T *p, T old, T v) { return __sync_bool_compare_and_swap(p, old, v); }
#endif

AT_ATOMICS(i32) AT_ATOMICS(u32) AT_ATOMICS(i64) AT_ATOMICS(u64) AT_CAS(u32) AT_CAS(u64)
#define AT_CHECK(ok, site, a, b) if (__builtin_expect(!(ok), 0)) AT_FAIL(site, a, b)
#define AT_INDEX(i, n, site) AT_CHECK((u64)(i) < (u64)(n), site, i, n)
#define AT_BOUND(i, n, site) AT_CHECK((u64)(i) <= (u64)(n), site, i, n)
// One comparison, in the index's own width, checks range and alignment; its limit does not change within a loop.
#define AT_ALIGNED(U, most, s, i, site, unaligned) { U n = (u64)s.p % 16 ? 0 : s.len < most ? s.len : most; \
	AT_CHECK((U)(i) < n, (u64)s.p % 16 ? unaligned : site, i, n) }
#define AT_FLOAT(T, U, f) \
	AT_FUNC U at_bits##f(T x) { U u; AT_COPY(&u, &x, sizeof x); return u; } \
	AT_FUNC T at_frombits##f(U u) { T x; AT_COPY(&x, &u, sizeof x); return x; } \
	AT_FUNC T at_min##f(T a, T b) { return a != a || b != b ? a + b : at_fmin##f(a, b); } \
	AT_FUNC T at_max##f(T a, T b) { return a != a || b != b ? a + b : at_fmax##f(a, b); }
AT_FLOAT(float, u32, f) AT_FLOAT(double, u64, )
#define AT_INTEGER(T) \
	AT_FUNC T at_min_##T(T a, T b) { return a < b ? a : b; } \
	AT_FUNC T at_max_##T(T a, T b) { return a > b ? a : b; }
AT_INTEGER(i32) AT_INTEGER(u32) AT_INTEGER(i64) AT_INTEGER(u64)
#endif
