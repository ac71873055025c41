from stt_families.whisper.search.cycles import end_of_first_cycle

END = 100


def test_one_turn_of_a_cycle_is_kept_and_timestamps_do_not_hide_it():
    cycle = [token for turn in range(9) for token in (5, 6, 7, END + 1 + turn)]
    assert end_of_first_cycle([1, 2, *cycle], END) == 5
    assert end_of_first_cycle([1, 2, *cycle[:12]], END) is None
