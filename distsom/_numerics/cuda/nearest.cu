// Each row's nearest nodes, in one kernel that holds no rows × nodes array.
//
// Tensor cores give every node a score, (1 - slack) |w|² - 2 x·w, with x and w centred and scaled. Its error is at most
// slack (|x|² + |w|²) + floor. Only the nodes whose scores could be the lowest are measured, directly and in float64,
// so the result is that of a direct search.
//
// A warp takes 32 rows through the nodes, 64 at a time. Four neighbouring threads, a quad, share 4 of those rows.
//
// Defined by the caller: RANKS, how many nodes a row wants; ON_SPHERE, whether the rows are directions; and
// LANES, the length of the CPU's vectors.

constexpr int TILES = 8, GROUP = 8 * TILES;  // The tensor cores take 8 nodes and 16 features at a time.
constexpr int NO_NODE = 0x7fffffff;
constexpr float LARGEST_NORM = 3.6e9f;  // Beyond this, a cell may overflow float16.
#define INFINITE __int_as_float(0x7f800000)

__device__ unsigned two_halves(float first, float second) {
    unsigned both;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(first), "f"(second));
    return both;
}

// What rounding two numbers to `both` has left over.
__device__ unsigned remainders(float first, float second, unsigned both) {
    float a, b;
    asm("{.reg .f16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}" : "=f"(a), "=f"(b) : "r"(both));
    return two_halves(first - a, second - b);
}

// Four cells of a point, each as the sum of two float16: the leading parts in x and y, and the rest in z and w.
template <typename Cell>
__device__ uint4 split(const Cell* point, int first, int width, const double* center, double scale, float& norm) {
    float cells[4];
    for (int i = 0; i < 4; i++) {
        cells[i] = first + i < width ? (wide(point[first + i]) - center[first + i]) * scale : 0;
        norm = fmaf(cells[i], cells[i], norm);
    }
    unsigned x = two_halves(cells[0], cells[1]), y = two_halves(cells[2], cells[3]);
    return make_uint4(x, y, remainders(cells[0], cells[1], x), remainders(cells[2], cells[3], y));
}

// -2 w for each node, as (groups, steps, TILES, threads of a warp), which is the order in which `nearest` reads it.
extern "C" __global__ void lay_out(
    const double* nodes, int n_nodes, int width, const double* center, double scale, uint4* factors
) {
    int n_steps = (width + 15) / 16, group = blockIdx.x / n_steps, step = blockIdx.x % n_steps;
    long long node = min(group * GROUP + (int)threadIdx.x / 4, n_nodes - 1);
    float norm = 0;
    factors[(long long)blockIdx.x * blockDim.x + threadIdx.x] =
        split(nodes + node * width, 16 * step + threadIdx.x % 4 * 4, width, center, -2 * scale, norm);
}

__device__ void multiply_add(float (&sums)[4], uint4 rows, unsigned first, unsigned second) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(first), "r"(second));
}

template <typename Number>
__device__ Number quad_sum(Number value) {
    value += __shfl_xor_sync(WARP, value, 2);
    return value + __shfl_xor_sync(WARP, value, 1);
}

// By a quad, with the additions in the order of `rowwise.squared_distance`, so that it gives the CPU's bits.
__device__ __noinline__ double squared_distance(const CELL* row, const double* node, int width) {
    double sums[LANES / 4] = {};
    for (int first = threadIdx.x % 4; first < width; first += LANES) {
#pragma unroll
        for (int i = 0; i < LANES / 4; i++) {
            double gap = first + 4 * i < width ? wide(row[first + 4 * i]) - node[first + 4 * i] : 0;
            sums[i] = fma(gap, gap, sums[i]);
        }
    }
#pragma unroll
    for (int half = LANES / 8; half; half /= 2)
#pragma unroll
        for (int i = 0; i < half; i++) sums[i] += sums[i + half];
    return quad_sum(sums[0]);
}

// What a quad knows of one row. All but `waiting` is the same in its four threads.
struct Row {
    float norm;           // |x|². Infinite if the scores mean nothing, and NaN if the row needs no search.
    float lowest[RANKS];  // Scores of different nodes.
    // Nodes of one group wait to be measured, since a later group will most likely rule them out.
    unsigned waiting;
    int group;
    float group_lowest;
    int node[RANKS];  // The nearest that have been measured.
    double squared[RANKS];

    __device__ void start(float own_norm) {
        norm = own_norm, waiting = 0, group = 0, group_lowest = INFINITE;
        for (int rank = 0; rank < RANKS; rank++) lowest[rank] = squared[rank] = INFINITE, node[rank] = NO_NODE;
    }

    // Take in the lowest score of each thread, and return the lowest of the four.
    __device__ float note(float own) {
        float other = __shfl_xor_sync(WARP, own, 1), low = fminf(own, other), high = fmaxf(own, other);
        float other_low = __shfl_xor_sync(WARP, low, 2), least = fminf(low, other_low);
        if (RANKS == 2) {
            float next = fminf(fmaxf(low, other_low), fminf(high, __shfl_xor_sync(WARP, high, 2)));
            lowest[RANKS - 1] = fminf(fmaxf(lowest[0], least), fminf(lowest[RANKS - 1], next));
        }
        lowest[0] = fminf(lowest[0], least);
        return least;
    }

    // No node with a higher score is as near as a node b that has the score s. The errors of the two scores come to
    // 2 slack (|x|² + |b|²) + 2 floor, and |b|² <= 2 |x|² + 2 |x - b|², where |x - b|² is about s + |x|².
    __device__ float limit(float slack, float floor) const {
        float s = lowest[RANKS - 1];
        return s + slack * (8 * norm + 6 * fmaxf(s + norm, 0)) + 3 * floor;
    }

    __device__ void rank(int found, double distance) {
        for (int place = 0; place < RANKS; place++) {
            if (distance < squared[place] || (distance == squared[place] && found < node[place])) {
                int pushed = node[place];
                double pushed_distance = squared[place];
                node[place] = found, squared[place] = distance, found = pushed, distance = pushed_distance;
            }
        }
    }

    // Measure the waiting nodes if they are `due`. The whole warp comes here together.
    __device__ void measure(bool due, const CELL* row, const double* nodes, int n_nodes, int width) {
        if (!__any_sync(WARP, due && waiting)) return;
        unsigned long long left = quad_sum((unsigned long long)(due ? waiting : 0) << threadIdx.x % 4 * 16);
        for (; __any_sync(WARP, left != 0); left &= left - 1) {
            int bit = __ffsll(left) - 1, found = group * GROUP + bit % 16 / 2 * 8 + bit / 16 * 2 + bit % 2;
            bool exists = left && found < n_nodes;
            double distance = squared_distance(row, nodes + (long long)found * width, exists ? width : 0);
            if (exists) rank(found, distance);
        }
    }
};

// Keep this thread's parts of the rows in `own`, as (steps, 2 sets of 16 rows, 2 parts), and start their search.
__device__ void load_rows(
    const CELL* const (&points)[4], int width, const double* center, double scale, uint4* own, Row (&rows)[4]
) {
    float norms[4] = {};
    for (int first = threadIdx.x % 4 * 4; first < (width + 15) / 16 * 16; first += 16, own += 4 * 32) {
#pragma unroll
        for (int set = 0; set < 2; set++) {
            uint4 upper = split(points[2 * set], first, width, center, scale, norms[2 * set]);
            uint4 lower = split(points[2 * set + 1], first, width, center, scale, norms[2 * set + 1]);
            own[2 * set * 32] = make_uint4(upper.x, lower.x, upper.y, lower.y);
            own[(2 * set + 1) * 32] = make_uint4(upper.z, lower.z, upper.w, lower.w);
        }
    }
#pragma unroll
    for (int r = 0; r < 4; r++) {
        float norm = quad_sum(norms[r]);
        rows[r].start(norm > LARGEST_NORM ? INFINITE : norm);
    }
}

// This thread's 16 scores in one group, for each of its 4 rows.
__device__ void score(const uint4* own, const uint4* factors, const float2* offsets, int n_steps, float (&scores)[4][16]) {
#pragma unroll
    for (int tile = 0; tile < TILES; tile++) {
        float2 offset = __ldg(offsets + 4 * tile);
        for (int r = 0; r < 4; r++) scores[r][2 * tile] = offset.x, scores[r][2 * tile + 1] = offset.y;
    }
    for (int step = 0; step < n_steps; step++, own += 4 * 32, factors += TILES * 32) {
        uint4 parts[4] = {own[0], own[32], own[64], own[96]};
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            uint4 w = __ldg(factors + 32 * tile);
#pragma unroll
            for (int set = 0; set < 2; set++) {
                // Tensor cores truncate to the largest term's precision, so the scores are added up outside them.
                float sums[4] = {};
                multiply_add(sums, parts[2 * set + 1], w.x, w.y);
                multiply_add(sums, parts[2 * set], w.z, w.w);
                multiply_add(sums, parts[2 * set], w.x, w.y);
                for (int i = 0; i < 4; i++) scores[2 * set + i / 2][2 * tile + i % 2] += sums[i];
            }
        }
    }
}

__device__ bool has_no_direction(const CELL* point, int width) {
    double squared = 0;
    for (int feature = threadIdx.x % 4; feature < width; feature += 4) squared += point[feature] * point[feature];
    return quad_sum(squared) < 0.25;
}

// `found` is (RANKS, n_rows). `scratch` has room for the rows that all running warps have in hand.
extern "C" __global__ void __launch_bounds__(128, 3) nearest(
    const CELL* cells, int n_rows, int width, const double* nodes, int n_nodes, const double* center, double scale,
    const uint4* factors, const float2* offsets, float slack, float floor, uint4* scratch, int* found, double* distance
) {
    int lane = threadIdx.x % 32, n_steps = (width + 15) / 16, n_groups = (n_nodes + GROUP - 1) / GROUP;
    int first_row = blockIdx.x * blockDim.x + threadIdx.x - lane;
    uint4* own = scratch + (long long)first_row * n_steps * 4 + lane;
    for (; first_row < n_rows; first_row += gridDim.x * blockDim.x) {
        const CELL* points[4];
        Row rows[4];
        for (int r = 0; r < 4; r++) points[r] = cells + (long long)min(first_row + 8 * r + lane / 4, n_rows - 1) * width;
        load_rows(points, width, center, scale, own, rows);

        for (int group = 0; group < n_groups; group++) {
            float scores[4][16];
            const uint4* group_factors = factors + (long long)group * n_steps * TILES * 32 + lane;
            score(own, group_factors, offsets + group * GROUP / 2 + lane % 4, n_steps, scores);
#pragma unroll
            for (int r = 0; r < 4; r++) {
                Row& row = rows[r];
                float least = scores[r][0];
                for (int i = 1; i < 16; i++) least = fminf(least, scores[r][i]);
                least = row.note(least);
                // These comparisons are negated so that they hold for NaN, which a row that overflowed gives.
                float limit = row.limit(slack, floor);
                bool matters = !(least > limit) && !isnan(row.norm);
                row.measure(matters && !(row.group_lowest > limit), points[r], nodes, n_nodes, width);
                if (matters) {
                    row.waiting = 0, row.group = group, row.group_lowest = least;
                    for (int i = 0; i < 16; i++) row.waiting |= !(scores[r][i] > limit) << i;
                }
            }
        }

#pragma unroll
        for (int r = 0; r < 4; r++) {
            Row& row = rows[r];
            row.measure(true, points[r], nodes, n_nodes, width);
            double length = row.node[0] == NO_NODE ? INFINITE - INFINITE : sqrt(row.squared[0]);
            if (ON_SPHERE) {
                length = length * length / 2;
                if (has_no_direction(points[r], width)) {
                    length = 1;
                    for (int rank = 0; rank < RANKS; rank++) row.node[rank] = rank < n_nodes ? rank : NO_NODE;
                }
            }
            int number = first_row + 8 * r + lane / 4;
            if (lane % 4 == 0 && number < n_rows) {
                distance[number] = length;
                for (int rank = 0; rank < RANKS; rank++)
                    found[(long long)rank * n_rows + number] = row.node[rank] == NO_NODE ? -1 : row.node[rank];
            }
        }
    }
}
