"""Starting and stopping a long run, in one process or several."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from syncrank_jax.cli.output import tell
from syncrank_jax.errors import InputError

_SECONDS_WITHOUT_HEARTBEAT = 30


@contextmanager
def resumable() -> Iterator[None]:
    """Tell a user who interrupts that nothing stored is lost."""
    try:
        yield
    except KeyboardInterrupt:
        tell("Interrupted. Run the same command again to resume.")
        raise


@contextmanager
def joined_job(distributed: bool) -> Iterator[bool]:
    """Yield whether this process is the one that reports.

    JAX finds the job's layout under Slurm, Open MPI and on TPUs. Elsewhere the variables
    JAX_COORDINATOR_ADDRESS, JAX_NUM_PROCESSES and JAX_PROCESS_ID give it.
    """
    if not distributed:
        yield True
        return

    import jax

    from syncrank_jax.experiments.hosts import is_leader

    # The coordinator would otherwise listen on every interface, not just the one it is reached at.
    address = os.environ.get("JAX_COORDINATOR_ADDRESS")
    try:
        count, index = (os.environ.get(name) for name in ("JAX_NUM_PROCESSES", "JAX_PROCESS_ID"))
        jax.distributed.initialize(
            num_processes=None if count is None else int(count),
            process_id=None if index is None else int(index),
            coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", address),
            heartbeat_timeout_seconds=_SECONDS_WITHOUT_HEARTBEAT,
            cluster_detection_method="deactivate" if address and count and index else None,
        )
    except ValueError as error:
        raise InputError(
            f"Cannot tell the job's layout ({error}). Outside Slurm, Open MPI and TPUs, set "
            "JAX_COORDINATOR_ADDRESS, JAX_NUM_PROCESSES and JAX_PROCESS_ID."
        ) from None
    try:
        yield is_leader()
    except (OSError, KeyboardInterrupt) as error:
        tell(f"Error: {str(error) or 'Interrupted.'}")
        os._exit(1)  # an orderly exit would wait for the other processes
    jax.distributed.shutdown()
