/* What this CPU can run, and its floating-point mode. Compiled with no instruction-set flags. */
#include "kernels.h"

typedef struct {
    const char *name;
    const Kernels *float64, *float32;
} KernelSet;

extern const Kernels baseline_float64, baseline_float32;
extern const Kernels avx2_float64, avx2_float32, avx512_float64, avx512_float32;

static const KernelSet SETS[] = {
#if defined(__x86_64__)
    {"avx512", &avx512_float64, &avx512_float32},
    {"avx2", &avx2_float64, &avx2_float32},
#endif
    {"baseline", &baseline_float64, &baseline_float32},
    {NULL, NULL, NULL},
};

#if defined(__x86_64__)
#include <cpuid.h>

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* Asks the CPU itself: some toolchains for Windows answer no to every __builtin_cpu_supports. */
static const KernelSet *detect(void) {
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 }; /* the registers that the system saves */
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return SETS + 2;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2) || !has_all(saved, YMM_STATE))
        return SETS + 2;
    if (!has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL) || !has_all(saved, ZMM_STATE))
        return SETS + 1;
    return SETS;
}
#else
static const KernelSet *detect(void) { return SETS; }
#endif

/* The first call is at import, before any thread. In a virtual machine, cpuid is slow. */
static const KernelSet *widest(void) {
    static const KernelSet *found;
    if (!found) found = detect();
    return found;
}

const char *supported_isa(int rank) { return widest()[rank].name; }

const Kernels *find_kernels(int rank, ptrdiff_t item_bytes) {
    return item_bytes == 8 ? widest()[rank].float64 : widest()[rank].float32;
}

#if defined(__x86_64__)
#include <xmmintrin.h>
static const uint64_t FLUSH = 0x8040; /* flush to zero, denormals are zero */
static uint64_t float_mode(void) { return _mm_getcsr(); }
void restore_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
static const uint64_t FLUSH = 1 << 24; /* the FZ bit */
static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
void restore_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
static const uint64_t FLUSH = 0;
static uint64_t float_mode(void) { return 0; }
void restore_float_mode(uint64_t mode) { (void)mode; }
#endif

uint64_t flush_subnormals(void) {
    uint64_t mode = float_mode();
    restore_float_mode(mode | FLUSH);
    return mode;
}
