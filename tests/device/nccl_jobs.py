"""The jobs of MPI's stream-ordered collectives, and of the NCCL delegate behind them."""

from gpu_machine import SHRUNK, Job

MPI_FORMS = (
    "EveryMpiCollectiveRunsOnAStream",
    "AGraphRepeatsMpisCollectives",
    "BlocksOnAStreamMayHaveGaps",
    "NeighboursExchangeOnAStream",
    "TwoGroupsMeetOnAStream",
    "MpisCollectivesDoNotWaitForTheGpu",
    "RefusedMpiCollectivesDoNotCount",
)

NCCL_JOBS = [
    Job("streams", "MPI's collectives", 3, 3, MPI_FORMS, settings=SHRUNK),
]
