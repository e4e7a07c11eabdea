"""The command line's fits on a Dask cluster.

The client reads the files once and deals the blocks to the workers, so these need no shared file system and a
pipe works. It keeps no rows: when a worker dies, it reads again and sends what was lost.
"""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from .. import __version__, _core
from .task_graph import Part, require_dask, run_pass

Blocks = Callable[[], Iterator[tuple[Any, Any]]]

_ATTEMPTS = 5
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


class _ScatteredPasses:
    def __init__(self, client: Any, blocks: Blocks) -> None:
        self._client = client
        self._blocks = blocks
        self._parts: list[Part] = []
        self._is_dealt = False

    def __call__(self, packed: bytes) -> bytes:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        for _ in range(_ATTEMPTS):
            try:
                if not self._is_dealt:
                    self._deal()
                    self._is_dealt = True
                return run_pass(packed, self._parts, self._client)
            except (CancelledError, KilledWorker, CommClosedError):
                self._is_dealt = False
                if self._client.status != "running":
                    raise OSError("the connection to the Dask scheduler was lost") from None
        raise OSError(f"the cluster lost a worker {_ATTEMPTS} times in one step. Is it short of memory?")

    def _deal(self) -> None:
        """Sends every block that no worker holds. The scheduler gives them to the workers in turn."""
        held = {key for keys in self._client.has_what().values() for key in keys}
        first_row = 0
        for k, block in enumerate(block for block in self._blocks() if len(block[0])):
            if k >= len(self._parts) or self._parts[k].block.key not in held:
                self._parts[k : k + 1] = [Part(self._send(block), first_row)]
            first_row += len(block[0])

    def _send(self, block: tuple[Any, Any]) -> Any:
        # Tried again here, since a reading of the files should not be left half done.
        for _ in range(_ATTEMPTS):
            try:
                return self._client.scatter([block], hash=False, timeout=_WORKER_SECONDS)[0]
            except TimeoutError:
                raise OSError(
                    f"no worker of the cluster has been ready for {_WORKER_SECONDS} seconds"
                ) from None
            except OSError as error:
                failure = error
        raise OSError(f"cannot send rows to the cluster: {failure}")


def _installed_version() -> str:
    return __version__


def _require_same_version(client: Any) -> None:
    try:
        found = [client.run_on_scheduler(_installed_version), *client.run(_installed_version).values()]
    except ImportError:
        found = [None]
    except OSError:
        return  # A worker is going, which the fit can bear.
    if set(found) != {__version__}:
        raise ValueError(f"the cluster's scheduler and every worker need lingauss {__version__} installed")


def _local_cluster(distributed: Any, workers: int | None) -> Any:
    return distributed.LocalCluster(
        n_workers=workers or require_dask("dask.system").CPU_COUNT,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        # With no dashboard the scheduler still opens a status port, by default a fixed one.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def dataset_on_cluster(address: str, blocks: Blocks, threads: int | None) -> Iterator[_core.Dataset]:
    """`blocks` must be able to read again. The address "local" starts a worker for each of `threads`."""
    distributed = require_dask("distributed")
    with ExitStack() as stack:
        # Dask logs every loss that it recovers from. What it cannot recover from is raised.
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.CRITICAL)
        warnings.filterwarnings("ignore", "Sending large graph")
        target = stack.enter_context(_local_cluster(distributed, threads)) if address == "local" else address
        try:
            client = distributed.Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OSError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        stack.enter_context(client)
        _require_same_version(client)
        yield _core.Dataset.remote(_ScatteredPasses(client, blocks))
