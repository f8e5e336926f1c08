// The baselines of "atrium bench compute": CUB, and the tiled examples in CUDA C++.
// Its arguments are the device, the items, the sides of the two matrices, the rounds,
// and the calls in a round. It prints each case's name and its seconds a call in each round.
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

static void check(cudaError_t e) {
	if (e != cudaSuccess) { fprintf(stderr, "%s\n", cudaGetErrorString(e)); exit(1); }
}

template <class T> static T *make(size_t n) {
	T *p;
	check(cudaMalloc(&p, n * sizeof(T)));
	check(cudaMemset(p, 0, n * sizeof(T)));
	return p;
}

// The same numbers as item in cases.go.
__global__ void fill(unsigned *items, bool *keep, int n) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	unsigned long long z = (i + 1ull) * 0x9e3779b97f4a7c15;
	z = (z ^ z >> 32) * 0x9e3779b97f4a7c15;
	if (i < n) { items[i] = z >> 32; keep[i] = items[i] >> 9 & 1; }
}

struct Matrix {
	float *data;
	int rows, cols;
	__device__ float at(int row, int col) const { return row < rows && col < cols ? data[row * cols + col] : 0; }
	__device__ void set(int row, int col, float v) const { if (row < rows && col < cols) data[row * cols + col] = v; }
};

__global__ void fillMatrix(Matrix m) { m.set(blockIdx.y, blockIdx.x, (blockIdx.y * m.cols + blockIdx.x) % 7); }

__global__ void multiply(Matrix product, Matrix x, Matrix y) {
	__shared__ float xs[16][16], ys[16][16];
	int tx = threadIdx.x, ty = threadIdx.y, top = 16 * blockIdx.y, left = 16 * blockIdx.x;
	float sum = 0;
	for (int k = 0; k < x.cols; k += 16) {
		float a = x.at(top + ty, k + tx), b = y.at(k + ty, left + tx);
		xs[ty][tx] = a, ys[ty][tx] = b;
		__syncthreads();
		for (int i = 0; i < 16; i++) sum = fmaf(xs[ty][i], ys[i][tx], sum);
		__syncthreads();
	}
	product.set(top + ty, left + tx, sum);
}

__global__ void transpose(Matrix out, Matrix in) {
	__shared__ float tile[32][33];
	int tx = threadIdx.x, ty = threadIdx.y, top = 32 * blockIdx.y, left = 32 * blockIdx.x;
	float held[4];
	for (int i = 0; i < 4; i++) held[i] = in.at(top + ty + 8 * i, left + tx);
	for (int i = 0; i < 4; i++) tile[ty + 8 * i][tx] = held[i];
	__syncthreads();
	for (int i = 0; i < 4; i++) out.set(left + ty + 8 * i, top + tx, tile[tx][ty + 8 * i]);
}

static int rounds;

template <class F> static void measure(const char *name, int calls, F call) {
	cudaEvent_t start, stop;
	check(cudaEventCreate(&start));
	check(cudaEventCreate(&stop));
	printf("%s", name);
	for (int round = -1; round < rounds; round++) { // the first warms up
		check(call()); // the clock starts behind a call
		check(cudaEventRecord(start));
		for (int i = 0; i < calls; i++) check(call());
		check(cudaEventRecord(stop));
		check(cudaEventSynchronize(stop));
		float ms;
		check(cudaEventElapsedTime(&ms, start, stop));
		if (round >= 0) printf(" %g", ms / 1e3 / calls);
	}
	printf("\n");
}

static Matrix square(int side) {
	Matrix m = {make<float>((size_t)side * side), side, side};
	fillMatrix<<<dim3(side, side), 1>>>(m);
	return m;
}

int main(int argc, char **argv) {
	if (argc != 7) return 2;
	check(cudaSetDevice(atoi(argv[1])));
	int n = atoi(argv[2]), small = atoi(argv[3]), large = atoi(argv[4]), calls = atoi(argv[6]);
	rounds = atoi(argv[5]);
	unsigned *in = make<unsigned>(n), *out = make<unsigned>(n), *values = make<unsigned>(n), *moved = make<unsigned>(n);
	bool *keep = make<bool>(n);
	fill<<<(n + 255) / 256, 256>>>(in, keep, n);
	size_t room = 16ull * n + (1 << 20); // more than any of them asks for; CUB checks that
	char *scratch = make<char>(room);
	measure("reduce", calls, [&] { return cub::DeviceReduce::Sum(scratch, room, in, out, n); });
	measure("scan", calls, [&] { return cub::DeviceScan::ExclusiveSum(scratch, room, in, out, n); });
	measure("compact", calls, [&] { return cub::DeviceSelect::Flagged(scratch, room, in, keep, out, moved, n); });
	measure("sort", 1, [&] { return cub::DeviceRadixSort::SortKeys(scratch, room, in, out, n); });
	measure("sort-pairs", 1, [&] { return cub::DeviceRadixSort::SortPairs(scratch, room, in, out, values, moved, n); });
	Matrix x = square(small), product = square(small), from = square(large), to = square(large);
	measure("multiply", calls, [&] { multiply<<<dim3(small / 16, small / 16), dim3(16, 16)>>>(product, x, x); return cudaGetLastError(); });
	measure("transpose", calls, [&] { transpose<<<dim3(large / 32, large / 32), dim3(32, 8)>>>(to, from); return cudaGetLastError(); });
}
