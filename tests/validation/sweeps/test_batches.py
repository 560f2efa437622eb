from spikemoments.validation.sweeps.batches import BATCH_S, Batches


def timed(n_points, *seconds):
    batches = Batches(range(n_points))
    for one in seconds:
        batches.note_time(one)
    return batches


def test_points_go_singly_until_they_prove_cheap():
    assert timed(1000).take(3, 1) == [[0], [1], [2]]
    assert timed(1000, 2 * BATCH_S).take(2, 1) == [[0], [1]]
    first_loads_the_kernels = timed(1000, 10.0, BATCH_S / 8, BATCH_S / 8)
    assert first_loads_the_kernels.take(2, 1) == [list(range(8)), list(range(8, 16))]


def test_every_point_goes_once_and_every_thread_gets_some():
    batches = timed(1000, 0.0).take(1000, 16)
    assert [k for batch in batches for k in batch] == list(range(1000))
    assert 1 < max(map(len, batches)) <= 1000 / 16
    assert len(batches[-1]) == 1


def test_points_that_come_back_go_first():
    batches = timed(1000, BATCH_S / 4)
    slow, failed = batches.take(2, 1)
    batches.put_back(slow[1:])
    batches.separate(failed)
    assert batches.take(5, 1) == [[4], [5], [6], [7], [1, 2, 3, 8]]
