// Loads a scene, moves an object, and reads a lidar frame.
#include <atrium.hpp>
#include <cmath>
#include <cstdio>

int main(int argc, char **argv) try {
	atrium::Client client;
	atrium::World world(client, "yard");
	atrium_load_options options{};
	options.dynamic = 1;
	uint32_t crate = world.load(argc > 1 ? argv[1] : "crate.obj", options);
	atrium::Sensor lidar(client, "roof", "{type: lidar, model: vlp16}");

	for (uint64_t step = 0; step < 3; step++) {
		atrium::Shot shot{};
		shot.frame = step, shot.time = step * 100'000'000;
		world.move(crate, atrium::at(5.0 - step, 0, 0));
		world.commit(shot.time);
		float nearest = INFINITY;
		for (float x : lidar.capture(atrium::Scene(client, "yard"), shot)["points"].floats("x"))
			if (std::isfinite(x)) nearest = std::fmin(nearest, x);
		printf("the crate is %.2f m away\n", nearest);
	}
} catch (const atrium::Error &error) {
	fprintf(stderr, "%s\n", error.what());
	return 1;
}
