"""Gives pytest-xdist's workers batches of tests, the slowest batch first."""

import math
from collections import Counter, defaultdict

from xdist.scheduler import LoadScopeScheduling

from . import durations

# A batch comes from one file and shares its clusters. Short batches keep every worker busy to the
# end, but each one starts the file's clusters again.
BATCH_SECONDS = 45


def batches(seconds):
    """Names the batch of each test: a file's tests, in their order, are cut into equal parts."""
    files = defaultdict(list)
    for nodeid in seconds:
        files[nodeid.partition("::")[0]].append(nodeid)
    names = {}
    for file, nodeids in files.items():
        total = sum(seconds[nodeid] for nodeid in nodeids)
        length, start = total / math.ceil(total / BATCH_SECONDS), 0
        for nodeid in nodeids:
            names[nodeid] = f"{file} {start // length:.0f}"
            start += seconds[nodeid]
    return names


class SlowestFirst(LoadScopeScheduling):
    def add_node_collection(self, node, collection):
        super().add_node_collection(node, collection)
        known = durations.read()
        seconds = {
            nodeid: known.get(durations.function_of(nodeid), durations.DEFAULT_SECONDS)
            for nodeid in collection
        }
        self._batches = batches(seconds)
        self._seconds = Counter()
        for nodeid, batch in self._batches.items():
            self._seconds[batch] += seconds[nodeid]

    def _split_scope(self, nodeid):
        return self._batches[nodeid]

    def _assign_work_unit(self, node):
        self.workqueue.move_to_end(max(self.workqueue, key=self._seconds.get), last=False)
        super()._assign_work_unit(node)


def pytest_xdist_make_scheduler(config, log):
    return SlowestFirst(config, log)
