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

static const KernelSet *widest(void) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return SETS + 2;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512vl"))
        return SETS + 1;
#endif
    return SETS;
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
