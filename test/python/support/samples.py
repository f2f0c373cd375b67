"""What tools print, for the imports to read.  The samples are invented, and pgTAP reads the same files."""

from conftest import ROOT


def sample(name):
    return (ROOT / "test/samples" / name).read_text("utf-8")


def uuid(card):
    return f"GPU-{card:08x}-aaaa-1111-2222-333344445555"


def smi(*cards):
    """What nvidia-smi --query-gpu prints for these cards, in this order."""
    lines = (f"{index}, {uuid(card)}, h100 80gb, 81559 MiB\n" for index, card in enumerate(cards))
    return "index, uuid, name, memory.total [MiB]\n" + "".join(lines)
