"""A stand-in for torch's NCCL backend, which starts only with a GPU. It needs torch 2.16, and moves no data.

Like the real one it is called "nccl2", and a call only queues its work. torch's own hook and recorder record it.
"""

import torch
import torch.distributed as dist

queued = []


class Work(dist.Work):
    def __init__(self):
        super().__init__()
        self.outcome = torch.futures.Future()

    def wait(self, timeout=None):
        return True

    def get_future_result(self):
        return self.outcome


class Backend(torch._C._distributed_c10d.Backend):
    def getBackendName(self):
        return "nccl2"

    def allreduce(self, tensors, options):
        queued.append(Work())
        return queued[-1]


def finish_one():
    """As the GPU would."""
    queued.pop(0).outcome.set_result(0)


def register(name):
    # torch doesn't keep the Python object.
    made = []

    def make(store, rank, size, timeout):
        made.append(Backend(rank, size))
        return made[-1]

    dist.Backend.register_backend(name, make, devices=["cpu"])
