"""Runs a range sensor written in CUDA C++ in the server's context, against a published scene.

    atrium gen --header examples/cuda-sensor/scene.cuh
    atrium serve &    # with no GPU, add --device emulated
    atrium scene load yard FILE
    python examples/cuda-sensor/sensor.py yard 0 0 1

This process has no CUDA context and no copy of the scene.
"""

import argparse
from pathlib import Path

import numpy as np

import atrium

HERE = Path(__file__).parent
SECTORS, BEAMS = 8, 128  # beams in a sector: a power of two


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scene")
    parser.add_argument("position", type=float, nargs=3, help="x, y and z in metres")
    parser.add_argument("--header", type=Path, default=HERE / "scene.cuh")
    parser.add_argument("--out", help="a .npy file for the ranges")
    args = parser.parse_args()
    if not args.header.exists():
        parser.error(f"first run: atrium gen --header {args.header}")
    source = args.header.read_text() + '#line 1 "range.cu"\n' + (HERE / "range.cu").read_text()

    with atrium.open() as client, client.flow() as flow:
        language = "cuda" if client.device.startswith("cuda") else "c"
        scan = client.load_module(source, language).function("scan")
        ranges, nearest = client.zeros(SECTORS * BEAMS, "float32"), client.zeros(SECTORS, "float32")
        scene = client.lookup(args.scene)  # holds the newest version and all that it reaches
        x, y, z = np.float64(args.position)
        flow.launch(scan, SECTORS, BEAMS, scene, x, y, z, ranges, nearest, shared_bytes=4 * BEAMS)
        flow.wait()

    for sector, distance in enumerate(nearest.numpy()):
        print(f"{360 * sector // SECTORS:3} to {360 * (sector + 1) // SECTORS:3} degrees: {distance:.3f} m")
    if args.out:
        np.save(args.out, ranges.numpy())


if __name__ == "__main__":
    main()
