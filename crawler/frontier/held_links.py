"""The links of cut patterns. Later evidence may release them."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from crawler.frontier.order import QueueEntry
from crawler.frontier.spill import SpillingQueue, SpillStore
from crawler.frontier.traps import Candidate
from index_store.catalog.outcomes import Reason

_RELEASE_BATCH_SIZE = 50


class HeldLinks:
    def __init__(self, store: SpillStore) -> None:
        self._queues = defaultdict[tuple[str, float], SpillingQueue[QueueEntry]](
            lambda: SpillingQueue(store, is_one_of_many=True)
        )

    def add_link(self, candidate: Candidate, reason: Reason, link: QueueEntry) -> None:
        self._queues[reason.message, candidate.max_debt].append(link)

    def release_links(
        self, check_link: Callable[[QueueEntry], Reason | None]
    ) -> Iterator[QueueEntry]:
        for queue in self._queues.values():
            for _ in range(min(len(queue), _RELEASE_BATCH_SIZE)):
                if check_link(queue.peek()):
                    break
                yield queue.popleft()
