// Cooperative groups: blocks, and tiles of up to a warp.
namespace cooperative_groups {

// Where a function takes any group, it is a whole block or a tile of this size.
class thread_group {
 public:
  __device__ thread_group(unsigned size, bool is_block) : __size(size), __is_block(is_block) {}
  __device__ unsigned size() const { return __size; }
  __device__ unsigned num_threads() const { return __size; }
  __device__ unsigned thread_rank() const { return __thread_rank() % __size; }
  __device__ void sync() const {
    if (__is_block) __syncthreads();
    else __syncwarp(0xffffffffu >> 32 - __size << (__lane() & -__size));
  }

 private:
  unsigned __size;
  bool __is_block;
};

struct thread_block {
  static __device__ void sync() { __syncthreads(); }
  static __device__ unsigned thread_rank() { return __thread_rank(); }
  static __device__ unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static __device__ unsigned num_threads() { return size(); }
  static __device__ dim3 group_index() { return blockIdx; }
  static __device__ dim3 thread_index() { return threadIdx; }
  static __device__ dim3 group_dim() { return blockDim; }
  static __device__ dim3 dim_threads() { return blockDim; }
  __device__ operator thread_group() const { return {size(), true}; }
};

struct grid_group {
  static __device__ void sync() __IS("refused:a barrier for the whole grid");
  static __device__ dim3 block_index() { return blockIdx; }
  static __device__ dim3 dim_blocks() { return gridDim; }
  static __device__ dim3 group_dim() { return gridDim; }
  static __device__ unsigned long long block_rank() {
    return blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z);
  }
  static __device__ unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static __device__ unsigned long long size() { return num_blocks() * thread_block::size(); }
  static __device__ unsigned long long num_threads() { return size(); }
  static __device__ unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + __thread_rank();
  }
};

template <unsigned Size, class Parent = void> struct thread_block_tile {
  static_assert(Size && Size <= 32 && !(Size & Size - 1), "a tile has 1, 2, 4, 8, 16 or 32 threads here");
  unsigned __parent_size;  // 0 for a block
  __device__ explicit thread_block_tile(unsigned parent_size) : __parent_size(parent_size) {}
  template <class Other> __device__ thread_block_tile(const thread_block_tile<Size, Other>& tile)
      : __parent_size(tile.__parent_size) {}
  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  static __device__ unsigned thread_rank() { return __thread_rank() & Size - 1; }
  __device__ unsigned meta_group_rank() const {
    return (__parent_size ? __thread_rank() & __parent_size - 1 : __thread_rank()) / Size;
  }
  __device__ unsigned meta_group_size() const {
    return ((__parent_size ? __parent_size : thread_block::size()) + Size - 1) / Size;
  }
  static __device__ int __first_lane() { return Size == 32 ? 0 : __lane() & -int(Size); }
  static __device__ unsigned __mask() { return 0xffffffffu >> 32 - Size << __first_lane(); }
  static __device__ void sync() { __syncwarp(__mask()); }
  template <class T> static __device__ T shfl(T x, int source) {
    return __shfl_sync(__mask(), x, source, Size);
  }
  template <class T> static __device__ T shfl_up(T x, unsigned delta) {
    return __shfl_up_sync(__mask(), x, delta, Size);
  }
  template <class T> static __device__ T shfl_down(T x, unsigned delta) {
    return __shfl_down_sync(__mask(), x, delta, Size);
  }
  template <class T> static __device__ T shfl_xor(T x, unsigned bits) {
    return __shfl_xor_sync(__mask(), x, bits, Size);
  }
  static __device__ int any(int vote) { return __any_sync(__mask(), vote); }
  static __device__ int all(int vote) { return __all_sync(__mask(), vote); }
  static __device__ unsigned ballot(int vote) { return __ballot_sync(__mask(), vote) >> __first_lane(); }
  template <class T> static __device__ unsigned match_any(T x) {
    return __match_any_sync(__mask(), x) >> __first_lane();
  }
  __device__ operator thread_group() const { return {Size, false}; }
};

// The lanes that were active when it was made. Ranks count only these.
struct coalesced_group {
  unsigned __mask;
  __device__ unsigned size() const { return __popc(__mask); }
  __device__ unsigned num_threads() const { return size(); }
  __device__ unsigned thread_rank() const { return __popc(__mask & (1u << __lane()) - 1); }
  __device__ void sync() const { __syncwarp(__mask); }
  __device__ int any(int vote) const { return __any_sync(__mask, vote); }
  __device__ int all(int vote) const { return __all_sync(__mask, vote); }
  template <class T> __device__ T shfl(T x, unsigned source) const {
    unsigned rest = __mask;
    for (unsigned rank = 0; rank < source % size(); rank++) rest &= rest - 1;
    return __shuffle(x, __ffs(rest) - 1, __mask);
  }
  template <class T> __device__ T shfl_up(T x, unsigned delta) const {
    return shfl(x, thread_rank() - (delta <= thread_rank() ? delta : 0));
  }
  template <class T> __device__ T shfl_down(T x, unsigned delta) const {
    return shfl(x, thread_rank() + (delta < size() - thread_rank() ? delta : 0));
  }
};
__device__ inline coalesced_group coalesced_threads() { return {__activemask()}; }
__device__ inline thread_block this_thread_block() { return {}; }
__device__ inline grid_group this_grid() { return {}; }
__device__ inline thread_group tiled_partition(const thread_group&, unsigned size) {
  assert(size && size <= 32 && !(size & size - 1));
  return {size, false};
}
template <unsigned Size> __device__ auto tiled_partition(const thread_block&) {
  return thread_block_tile<Size, thread_block>(0);
}
template <unsigned Size, unsigned Whole, class Parent>
__device__ auto tiled_partition(const thread_block_tile<Whole, Parent>&) {
  return thread_block_tile<Size, thread_block_tile<Whole, Parent>>(Whole);
}
template <class Group> __device__ void sync(const Group& group) { group.sync(); }

#define __FUNCTOR(name, combined) \
  template <class T> struct name { __device__ T operator()(T a, T b) const { return combined; } };
__FUNCTOR(plus, a + b) __FUNCTOR(less, b < a ? b : a) __FUNCTOR(greater, a < b ? b : a)
__FUNCTOR(bit_and, a & b) __FUNCTOR(bit_or, a | b) __FUNCTOR(bit_xor, a ^ b)

template <unsigned Size, unsigned Step, class T, class Combine>
__device__ T __butterfly(const T x, const int lane, const unsigned mask, Combine& combine) {
  if constexpr (Step == 0) return x;
  else return __butterfly<Size, Step / 2, T>(combine(x, __shuffle(x, lane ^ Step, mask)), lane, mask, combine);
}
template <unsigned Size, class Parent, class T, class Combine>
__device__ auto reduce(const thread_block_tile<Size, Parent>& tile, T x, Combine combine) {
  return __butterfly<Size, Size / 2, decltype(combine(x, x))>(x, __lane(), tile.__mask(), combine);
}
template <unsigned Size, class Parent, class T, class Combine = plus<T>>
__device__ T inclusive_scan(const thread_block_tile<Size, Parent>& tile, T x, Combine combine = {}) {
  for (unsigned step = 1; step < Size; step *= 2) {
    const T before = tile.shfl_up(x, step);
    if (tile.thread_rank() >= step) x = combine(before, x);
  }
  return x;
}
template <unsigned Size, class Parent, class T, class Combine = plus<T>>
__device__ T exclusive_scan(const thread_block_tile<Size, Parent>& tile, T x, Combine combine = {}) {
  const T before = tile.shfl_up(inclusive_scan(tile, x, combine), 1);
  return tile.thread_rank() ? before : T{};
}
}  // namespace cooperative_groups
