import time

import pytest

from peddet.compute import threads
from peddet.compute.threads import behind


@pytest.mark.parametrize("failing", [3, 9])
def test_no_work_follows_a_failure_which_is_raised_even_if_it_is_the_last(failing):
    done = []

    def work(number):
        if number == failing:
            raise OSError("full")
        done.append(number)

    with pytest.raises(OSError, match="full"), behind(work) as start:
        for number in range(10):
            start(number)
    assert done == list(range(failing))


@pytest.mark.parametrize("count", [1, 3])
def test_results_come_in_order_and_few_items_are_taken_early(count):
    taken = []

    def work(item):
        time.sleep(0.002 * (item % 3))
        return -item

    for place, result in enumerate(threads.in_order(work, (taken.append(k) or k for k in range(30)), count)):
        assert result == -place
        assert len(taken) - place <= (1 if count == 1 else 2 * count + 1)
    assert place == 29
