// Per-node sums. One warp adds up a node's rows in their order, as the CPU does, so the sums have the CPU's bits.

constexpr int WARPS = 4, LOADS = 4, SCANNED = 128 * LOADS, BATCH = 16;

// After the features come four more columns: the weight, times the distance, times the distance again, and 1.
__device__ double term(int column, int width, double cell, double weight, double distance) {
    double factor = column < width ? cell : column == width ? 1 : distance;
    return column > width + 2 ? 1 : weight * factor * (column == width + 2 ? distance : 1);
}

// `sums` is (gridDim.z, n_nodes, width + 4). Its second layer has only the rows that lie `beyond` a distance.
// A warp takes 64 columns of one node. `found` can be read up to the next multiple of SCANNED. Null weights are all 1.
extern "C" __global__ void __launch_bounds__(32 * WARPS) sum_by_node(
    const CELL* cells, const double* weights, int n_rows, int width, const int4* found, const double* distance,
    int n_nodes, double beyond, double* sums
) {
    __shared__ int queues[WARPS][SCANNED + 64];
    int lane = threadIdx.x % 32, n_strips = (width + 4 + 63) / 64, *queue = queues[threadIdx.x / 32], n_queued = 0;
    long long task = (long long)blockIdx.x * WARPS + threadIdx.x / 32;
    int node = task / n_strips, first_column = task % n_strips * 64 + lane;
    if (node >= n_nodes) return;
    double own[2] = {};

    for (int start = 0; start < n_rows; start += SCANNED) {
        int4 loaded[LOADS];
        for (int load = 0; load < LOADS; load++) loaded[load] = found[start / 4 + 32 * load + lane];
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            int nodes[4] = {loaded[load].x, loaded[load].y, loaded[load].z, loaded[load].w};
            if (!__any_sync(WARP, nodes[0] == node || nodes[1] == node || nodes[2] == node || nodes[3] == node)) continue;
            int row = start + 128 * load + 4 * lane, place = n_queued;
            bool counts[4];
            for (int i = 0; i < 4; i++) {
                counts[i] = nodes[i] == node && row + i < n_rows && (blockIdx.z == 0 || distance[row + i] > beyond);
                unsigned votes = __ballot_sync(WARP, counts[i]);
                place += __popc(votes & ((1u << lane) - 1)), n_queued += __popc(votes);
            }
            for (int i = 0; i < 4; i++)
                if (counts[i]) queue[place++] = row + i;
        }
        if (n_queued < 64 && start + SCANNED < n_rows) continue;

        __syncwarp();
        for (int first = 0; first < n_queued; first += BATCH) {
            double terms[BATCH][2];  // All are fetched before any is added, so that their waits overlap.
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                long long row = queue[min(first + i, n_queued - 1)];
                double weight = weights ? weights[row] : 1, length = distance[row];
                for (int half = 0; half < 2; half++) {
                    int column = first_column + 32 * half;
                    double cell = wide(cells[row * width + min(column, width - 1)]);
                    terms[i][half] = term(column, width, cell, weight, length);
                }
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                if (first + i < n_queued) own[0] += terms[i][0], own[1] += terms[i][1];
        }
        n_queued = 0;
        __syncwarp();
    }
    double* out = sums + ((long long)blockIdx.z * n_nodes + node) * (width + 4);
    for (int half = 0; half < 2; half++)
        if (first_column + 32 * half < width + 4) out[first_column + 32 * half] = own[half];
}
