"""Tracks a red ball in a camera's live frames, with PyTorch.

    atrium serve &
    python examples/frames/consume.py &
    atrium run examples/frames/rig.yaml --out out

On a GPU the tensors are the published frame itself, in the GPU's memory. A frame
stays whole for as long as a tensor holds it, and the camera never waits for this.
"""

import sys

import torch

import atrium


def main(name="front"):
    print(f"waiting for frames named {name!r}", file=sys.stderr, flush=True)
    with atrium.open() as client:
        for frame in client.follow(name):
            color, depth = frame["color"].torch().float(), frame["depth"].torch()
            red = color[..., 0] > 2 * color[..., 1] + 20
            if red.any():
                seconds = frame["time_ns"].numpy()[0] / 1e9
                column = torch.nonzero(red)[:, 1].float().mean()
                print(
                    f"{seconds:.3f} s: {depth[red].min():.3f} m ahead, column {column:.0f}, on {depth.device}"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
