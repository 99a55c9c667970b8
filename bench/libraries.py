"""How to build and start the benchmark program with Weft and with each peer."""

import os
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from jobs import Contender

PEERS = ("mpich", "openmpi", "impi")
TCP = {"UCX_TLS": "self,tcp", "UCX_NET_DEVICES": "lo"}
# As Weft has them by default.
LONG_SEGMENTS = {**TCP, "UCX_TCP_TX_SEG_SIZE": "316k", "UCX_TCP_RX_SEG_SIZE": "316k"}


class Setting(Enum):
    NODE = auto()
    THREADS = auto()  # of each rank share its core
    CROWDED = auto()
    NETWORK = auto()


@dataclass(frozen=True)
class Configuration:
    """One way to run a library. No single one is a peer's best at every size, so each row takes the best."""

    name: str
    options: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Library:
    name: str
    title: str
    version_pattern: str  # matches the start of MPI_Get_library_version's text
    compiler: list[str]
    link_flags: list[str]
    launcher: list[str]
    configurations: list[Configuration]

    def contenders(self, program: Path, ranks: int, options: list[str], rows: list[str]) -> list[Contender]:
        """A job for each configuration."""
        arguments = ["-n", str(ranks), str(program), *options, *rows]
        return [
            Contender(
                library=self.title,
                configuration=configuration.name,
                command=[*self.launcher, *configuration.options, *arguments],
                environment=configuration.environment,
                version_pattern=self.version_pattern,
                ranks=ranks,
                rows=rows,
            )
            for configuration in self.configurations
        ]


def cache_folder() -> Path:
    """Where scripts/setup installs."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft"


def peer_prefix(name: str) -> Path:
    return cache_folder() / "peers" / name


def _compiler(headers: str) -> list[str]:
    # The peers' own mpicc would ask for conda's compiler.
    return [os.environ.get("CC", "cc"), f"-I{peer_prefix(headers) / 'include'}"]


def _link_flags(name: str) -> list[str]:
    # An RPATH, unlike a RUNPATH, wins over another MPI on LD_LIBRARY_PATH.
    folder = peer_prefix(name) / "lib"
    return [f"-L{folder}", "-lmpi", f"-Wl,--disable-new-dtags,-rpath,{folder}"]


def _hydra(name: str) -> list[str]:
    launcher = str(peer_prefix(name) / "bin" / "mpiexec")
    return [launcher, "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]


def weft(build: Path, setting: Setting = Setting.NODE) -> Library:
    settings = {name: value for name, value in os.environ.items() if name.startswith("WEFT_")}
    if setting == Setting.NETWORK:
        settings |= {**TCP, "WEFT_RANKS_PER_NODE": "1"}
    return Library(
        name="weft",
        title="Weft",
        version_pattern="Weft",
        compiler=[str(build / "bin" / "mpicc")],
        link_flags=[],
        launcher=[str(build / "bin" / "mpiexec")],
        configurations=[Configuration("default", environment=settings)],
    )


def mpich(bind: bool, setting: Setting) -> Library:
    shared_memory = {"UCX_TLS": "self,sm"}
    configurations = [
        Configuration("shm", environment=shared_memory),
        Configuration("p2p", environment={**shared_memory, "MPIR_CVAR_DEVICE_COLLECTIVES": "none"}),
        Configuration("ucx", environment={**shared_memory, "MPIR_CVAR_NOLOCAL": "1"}),
    ]
    if setting == Setting.THREADS:
        configurations[1:] = [
            Configuration("vcis", environment={**shared_memory, "MPIR_CVAR_CH4_NUM_VCIS": "8"})
        ]
    elif setting == Setting.NETWORK:
        configurations = [
            Configuration(name, environment={**tcp, "MPIR_CVAR_NOLOCAL": "1"})
            for name, tcp in (("tcp", TCP), ("long", LONG_SEGMENTS))
        ]
    return Library(
        name="mpich",
        title="MPICH",
        version_pattern=r"MPICH Version:\s+5\.",
        compiler=_compiler("mpich"),
        link_flags=_link_flags("mpich"),
        launcher=[*_hydra("mpich"), "-bind-to", "core" if bind else "none"],
        configurations=configurations,
    )


def _mca(**parameters: str) -> list[str]:
    return [word for name, value in parameters.items() for word in ("--mca", name, value)]


OPENMPI_OVER_UCX = _mca(pml="ucx", btl="self", pml_ucx_tls="any", pml_ucx_devices="any")


def openmpi(bind: bool, cpus: int, setting: Setting) -> Library:
    launcher = [str(peer_prefix("openmpi") / "bin" / "mpiexec"), "--allow-run-as-root"]
    launcher += ["--host", f"localhost:{cpus}", "--oversubscribe"]
    launcher += ["--bind-to", "core:overload-allowed" if bind else "none"]
    ob1 = _mca(pml="ob1", btl="self,sm")
    ucc = _mca(coll_ucc_enable="1", coll_ucc_priority="100")
    configurations = [
        Configuration("ob1", ob1),
        Configuration("sm", ob1 + _mca(coll_sm_priority="90", smsc="^cma")),
        Configuration("ucc", OPENMPI_OVER_UCX + ucc, {"UCX_TLS": "self,sm"}),
    ]
    if setting in (Setting.THREADS, Setting.CROWDED):
        yields = _mca(mpi_yield_when_idle="1")
        yielding = [
            replace(each, name=f"{each.name}, yields", options=each.options + yields)
            for each in configurations
        ]
        configurations = yielding + (configurations[:1] if setting == Setting.THREADS else [])
    elif setting == Setting.NETWORK:
        apart = OPENMPI_OVER_UCX + _mca(osc="ucx", coll="^sm,han")
        configurations = [
            Configuration("tcp", apart, TCP),
            Configuration("long", apart, LONG_SEGMENTS),
            Configuration("ucc", apart + ucc, LONG_SEGMENTS),
        ]
    return Library(
        name="openmpi",
        title="Open MPI",
        version_pattern=r"Open MPI v5\.",
        compiler=_compiler("openmpi"),
        link_flags=_link_flags("openmpi"),
        launcher=launcher,
        configurations=configurations,
    )


def cuda_aware_openmpi() -> Library:
    # In conda-forge's build CUDA is off by default, and UCC wants an older CUDA runtime.
    cuda = _mca(opal_cuda_support="1", coll="^ucc")
    configurations = [
        Configuration("ucx", cuda + OPENMPI_OVER_UCX, {"UCX_TLS": "self,sm,cuda_copy,cuda_ipc"}),
        Configuration("smcuda", cuda + _mca(pml="ob1", btl="self,smcuda")),
    ]
    cpus = len(os.sched_getaffinity(0))
    return replace(openmpi(bind=cpus >= 2, cpus=cpus, setting=Setting.NODE), configurations=configurations)


def impi(bind: bool, setting: Setting) -> Library:
    # Without I_MPI_ROOT, which activating the conda environment would set, it lacks its tuning files.
    environment = {"I_MPI_ROOT": str(peer_prefix("impi")), "I_MPI_FABRICS": "shm"}
    environment.update({"I_MPI_PIN_DOMAIN": "core"} if bind else {"I_MPI_PIN": "0"})
    configurations = [Configuration("shm", environment=environment)]
    if setting in (Setting.THREADS, Setting.CROWDED):
        yielding = Configuration(
            "yields", environment={**environment, "I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"}
        )
        configurations = [yielding, *(configurations if setting == Setting.THREADS else [])]
    return Library(
        name="impi",
        title="Intel MPI",
        version_pattern=r"Intel\(R\) MPI",
        compiler=_compiler("mpich"),  # the package has no headers, and its ABI is MPICH's
        link_flags=_link_flags("impi"),
        launcher=_hydra("impi"),
        configurations=configurations,
    )


def all_libraries(build: Path, ranks: int, setting: Setting = Setting.NODE) -> list[Library]:
    cpus = len(os.sched_getaffinity(0))
    bind = ranks <= cpus
    libraries = [weft(build, setting), mpich(bind, setting), openmpi(bind, cpus, setting)]
    # Intel MPI takes libfabric's TCP, and still reduces through shared memory.
    return libraries if setting == Setting.NETWORK else [*libraries, impi(bind, setting)]
