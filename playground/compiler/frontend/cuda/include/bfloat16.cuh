__HALF(__nv_bfloat16, bfloat16, __bf16)
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
#define CUDART_ZERO_BF16 __nv_bfloat16(0)
#define CUDART_ONE_BF16 __nv_bfloat16(1)
#define CUDART_INF_BF16 __nv_bfloat16(INFINITY)
#define CUDART_NAN_BF16 __nv_bfloat16(NAN)
#define CUDART_MAX_NORMAL_BF16 __nv_bfloat16(0x1.fep127f)
