import threading

import torch

from engine import threads


def test_small_frames_share_the_threads_and_keep_their_order():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    # Only two frames at once can pass.
    barrier = threading.Barrier(2, timeout=60)

    def work(index):
        barrier.wait()
        return index, torch.get_num_threads()

    try:
        assert list(threads.map_frames(work, range(4), threads.frames_at_once(100))) == [
            (n, 1) for n in range(4)
        ]
        assert torch.get_num_threads() == 2
        large = threads.map_frames(
            lambda _: torch.get_num_threads(), [0], threads.frames_at_once(1920 * 1080)
        )
        assert list(large) == [2]
    finally:
        torch.set_num_threads(before)
