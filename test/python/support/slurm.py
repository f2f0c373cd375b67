"""A real slurmctld on loopback, with no nodes behind it."""

import getpass
import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

from racing import wait_until

# Every node line needs it, or slurmctld would look the node's name up.
LOOPBACK = "NodeAddr=127.0.0.1"

SETTINGS = """ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny
SlurmctldPort={port}
SlurmdPort={closed_port}
SlurmdTimeout=0
AuthType=auth/none
CredType=cred/none
SlurmUser={user}
StateSaveLocation={directory}
SlurmctldPidFile={directory}/pid
MailProg=/bin/true
GresTypes=gpu
PrivateData=cloud
"""


class Slurm:
    def __init__(self, configuration):
        self.environment = os.environ | {"SLURM_CONF": str(configuration), "TZ": "UTC"}

    def scontrol(self, *arguments):
        return subprocess.run(
            ["scontrol", *arguments], env=self.environment, capture_output=True, text=True, check=True
        ).stdout

    def show(self, kind):
        lines = self.scontrol("--all", "--future", "--oneliner", "show", kind).splitlines()
        records = [re.findall(r"(?<!\S)(\w+)=(\S*)", line) for line in lines if "=" in line]
        return {pairs[0][1]: dict(reversed(pairs)) for pairs in records}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def slurmctld(directory, nodes):
    """The port of slurmd stays bound and silent, so that nothing else can answer for the nodes."""
    program = shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin")
    with socket.socket() as own, socket.socket() as closed, open(directory / "log", "w") as log:
        for reserved in (own, closed):
            reserved.bind(("127.0.0.1", 0))
        port, closed_port = own.getsockname()[1], closed.getsockname()[1]
        settings = SETTINGS.format(port=port, closed_port=closed_port, user=getpass.getuser(), directory=directory)
        (directory / "slurm.conf").write_text(settings + nodes)
        slurm = Slurm(directory / "slurm.conf")
        own.close()
        with subprocess.Popen([program, "-D", "-c"], env=slurm.environment, stdout=log, stderr=log) as server:
            try:
                wait_until(lambda: server.poll() is not None or is_listening(port), patience=60)
                assert server.poll() is None, (directory / "log").read_text()[-2000:]
                yield slurm
            finally:
                server.kill()
