"""What torch's flight recorder and the doctor's thread cost a training step. It runs inside an image that has torch.

Processes differ from each other by more than the cost, so it is also measured on collectives alone.
"""

import os
import statistics
import subprocess
import sys
import time

PAIRS = 9
OFF = {"TORCH_FR_BUFFER_SIZE": "0", "RAYFLAKE_WITNESS": "0"}


def _median_seconds(action, times):
    def once():
        begun = time.perf_counter()
        action()
        return time.perf_counter() - begun

    return statistics.median([once() for _ in range(times)][times // 5 :])


def _measure():
    import torch
    import torch.distributed as dist

    # One rank: waiting for another on the same cores would hide the cost.
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    torch.set_num_threads(1)
    layers = [torch.nn.TransformerEncoderLayer(256, 4, 1024) for _ in range(2)]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
    optimizer, batch, one = torch.optim.AdamW(model.parameters()), torch.randn(64, 8, 256), torch.ones(1)

    def step():
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    seconds, before = _median_seconds(step, 40), dist.group.WORLD._get_sequence_number_for_group()
    step()
    collectives = dist.group.WORLD._get_sequence_number_for_group() - before
    print(seconds, _median_seconds(lambda: dist.all_reduce(one), 10_000), collectives)
    dist.destroy_process_group()


def _child(variables):
    output = subprocess.check_output([sys.executable, __file__, "child"], env=os.environ | variables)
    return [float(word) for word in output.split()]


def main():
    pairs = [(_child({}), _child(OFF)) for _ in range(PAIRS)]
    ratios = sorted(on[0] / off[0] for on, off in pairs)
    step = statistics.median(off[0] for _, off in pairs)
    added, collectives = statistics.median(on[1] - off[1] for on, off in pairs), pairs[0][0][2]
    print(f"A step takes {step * 1e3:.1f} ms, and has {collectives:.0f} collectives.")
    print(f"Recorded, it takes {statistics.median(ratios):.3f} times that ({ratios[0]:.3f} to {ratios[-1]:.3f}).")
    print(f"Recording adds {added * 1e6:.1f} µs to a collective: {added * collectives / step:.3%} of the step.")


if __name__ == "__main__":
    _measure() if sys.argv[1:] == ["child"] else main()
