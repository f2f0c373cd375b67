"""What a caller asked of a booking's place, and whether the booking still has it."""

from collections import Counter
from typing import NamedTuple

from .units import amounts


class Request(NamedTuple):
    """Arguments that book() and why_not() share.  The model remembers them, and never reads the stored request."""

    demand: str | None = None
    instance: str | None = None
    labels: dict | None = None
    models: tuple[str, ...] | None = None
    exclusive: bool | None = None
    cards: int | None = None
    pin_cpus: bool | None = None
    policy: str | None = None
    gpu_strategy: str | None = None
    replicas: int | None = None
    demands: tuple[str, ...] | None = None
    same: tuple[str, ...] | None = None
    apart: bool | None = None

    @property
    def size(self):
        return len(self.demands) if self.demands else self.replicas or 1

    @property
    def shares_an_instance(self):
        return bool(self.demands) and self.same is None and not self.apart


def fewest_groups(groups, wanted):
    """How many groups it takes to find so many devices, given each device's group; 0 if there are too few."""
    for count, (_, size) in enumerate(Counter(groups).most_common(), 1):
        wanted -= size
        if wanted <= 0:
            return count
    return 0


def is_linked(request, cards, chosen):
    """Whether the cards span no more groups than on an idle instance, where a better model is tried by itself."""
    usable = [c for c in cards.values() if c.healthy or c.ordinal in chosen]
    choices = [request.models, *((model,) for model in request.models)] if request.models else [None]
    needed = max(
        fewest_groups([card.link for card in usable if not models or card.model in models], len(chosen))
        for models in choices
    )
    return len({cards[ordinal].link for ordinal in chosen}) <= needed


def broken_promises(request, instance, old, new):
    """The options that a booking no longer obeys.  Those that depend on health are judged when devices are chosen."""
    cards, cores = instance.of_kind("gpu"), instance.of_kind("cpu")
    my_cards, my_cores = new.pinned("gpu") & cards.keys(), new.pinned("cpu") & cores.keys()
    arrived = not old or old.instance != new.instance

    if request.labels and instance.zone != request.labels["zone"]:
        yield "labels"
    if request.models and not new.exclusive and any(cards[n].model not in request.models for n in my_cards):
        yield "models"
    has_model = any(card.healthy and card.model in (request.models or ()) for card in cards.values())
    if request.models and new.exclusive and arrived and not has_model:
        yield "models of an exclusive booking"
    if new.exclusive:
        return

    # The split belongs to the demand that was booked, so a resize may end it.
    was_split = not old or (old.demand == new.demand and len(old.pinned("gpu")) == request.cards)
    if request.cards and was_split and len(my_cards) not in (0, request.cards):
        yield "cards"
    new_cards = my_cards and (arrived or my_cards != old.pinned("gpu"))
    if request.gpu_strategy == "deviceAffinity" and new_cards and not is_linked(request, cards, my_cards):
        yield "affinity"

    if request.pin_cpus and "cpu" in amounts(new.demand) and not my_cores:
        yield "pin_cpus"
    policy = request.policy or ""
    nodes = {cores[n].numa for n in my_cores} | {cards[n].numa for n in my_cards}
    if "single-numa-node" in policy and my_cores and len(nodes - {None}) > 1:
        yield "single-numa-node"
    if "full-pcpus-only" in policy and (arrived or my_cores != old.pinned("cpu")):
        physical = {cores[n].core for n in my_cores}
        if any(thread.healthy and thread.core in physical and n not in my_cores for n, thread in cores.items()):
            yield "full-pcpus-only"
