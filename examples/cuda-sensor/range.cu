// A planar range finder that traces the shared scene. sensor.py puts scene.cuh before this text.

// Returns the range of one of n beams, which turn counter-clockwise from +X, or +Inf.
AT_FUNC float beam_range(scene_Root *root, double x, double y, double z, int beam, int n, atrium_fault *fault) {
	float angle = 6.2831853f * beam / n;
	scene_Ray ray = {0};
	ray.Direction.X = AT_MATH(cosf)(angle);
	ray.Direction.Y = AT_MATH(sinf)(angle);
	return scene_Trace(scene_ViewOf(root, x, y, z, fault), ray, fault).Distance;
}

#ifdef __CUDACC__
// A block is a sector of the scan. Its threads agree on the nearest return in dynamic shared memory.
extern "C" __global__ void scan(scene::Root *root, double x, double y, double z, float *ranges, float *nearest) {
	extern __shared__ float sector[];
	int i = threadIdx.x, beam = blockIdx.x * blockDim.x + i;
	sector[i] = ranges[beam] = beam_range(root, x, y, z, beam, gridDim.x * blockDim.x, nullptr);
	for (int half = blockDim.x / 2; half > 0; half /= 2) {
		__syncthreads();
		if (i < half) sector[i] = fminf(sector[i], sector[i + half]);
	}
	if (i == 0) nearest[blockIdx.x] = sector[0];
}
#else
// The same for the emulated device, which calls C with a run of blocks.
typedef struct { scene_Root *root; double x, y, z; float *ranges, *nearest; } scan_arguments;
void scan(const scan_arguments *a, const at_launch *launch) {
	int width = launch->block[0], n = launch->grid[0] * width;
	atrium_fault fault = {0};
	for (int beam = launch->first * width; beam < (int)launch->last * width; beam++) {
		float range = a->ranges[beam] = beam_range(a->root, a->x, a->y, a->z, beam, n, &fault);
		if (beam % width == 0 || range < a->nearest[beam / width]) a->nearest[beam / width] = range;
	}
}
#endif
