from engine.chunks import Chunk
from engine.farm.tasks import graph
from shots.farm_scale import Cost, makespan

# A scout, one shared keyframe, two chunks and the finish.
NEEDS = graph([Chunk([1, 2], False, True), Chunk([2, 3], True, False)])


def test_only_tasks_that_need_no_other_overlap():
    costs = dict.fromkeys(NEEDS, Cost(10, 0))
    assert [makespan(NEEDS, costs, workers, 1) for workers in (1, 2, 9)] == [50, 40, 40]


def test_tasks_queue_for_storage():
    assert makespan(NEEDS, dict.fromkeys(NEEDS, Cost(10, 6)), 9, 2) == 40 + 5 * 3
