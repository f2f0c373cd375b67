"""Seeded orders of arrival for Alibaba's pods, after the experiment of Weng et al. (USENIX ATC 2023).

The pods arrive in shuffled order, and then more are drawn from them, with replacement, for as long as all of them
together ask for no more than LOAD_PERCENT of the fleet's GPUs.
"""

from collections.abc import Iterator, Sequence
from random import Random

from .alibaba import WHOLE_GPU, Pod
from .files import InputError

LOAD_PERCENT = 130


def endless(pods: Sequence[Pod], seed: int) -> Iterator[Pod]:
    # Python promises the same sequence in every version only for random(), and not for shuffle() or choice().
    draw = Random(seed).random
    yield from sorted(pods, key=lambda _: draw())
    while True:
        yield pods[int(draw() * len(pods))]


def generate(pods: Sequence[Pod], gpus: int, seed: int) -> list[Pod]:
    """The arrivals for a fleet of so many GPUs.  The order of the pods that are given makes no difference."""
    if not gpus or not any(pod.thousandths for pod in pods):
        raise InputError("--seed fills a fleet's GPUs, so it needs a node that has one and a pod that asks for one")
    room = gpus * WHOLE_GPU * LOAD_PERCENT // 100
    arriving = []
    for pod in endless(sorted(pods, key=lambda pod: pod.name), seed):
        room -= pod.thousandths
        if room < 0:
            break
        arriving.append(pod)
    return arriving
