// What every kernel begins with. The caller defines CELL, the type of the rows.

constexpr unsigned WARP = 0xffffffff;  // All of its threads.

// CuPy has the compiler flush the tiniest float32 numbers to zero, and the CPU keeps them.
__device__ double wide(float cell) {
    double widened;
    asm("cvt.f64.f32 %0, %1;" : "=d"(widened) : "f"(cell));
    return widened;
}

__device__ double wide(double cell) { return cell; }
