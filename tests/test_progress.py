import sys

import pytest

from binomia import progress


@pytest.mark.parametrize(("watched", "seconds"), [(True, 75), (True, 0.5), (False, 75)])
def test_a_bar_shows_only_for_long_work_that_is_watched(capsys, monkeypatch, watched, seconds):
    now = 1000.0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    monkeypatch.setenv("TERM", "xterm")
    with progress.Progress("Starting", 8) as bar:
        bar.update(1, "[red]Working")
        now += seconds
        bar.update(2)
    shown = capsys.readouterr().err
    if watched and seconds > 1:
        assert all(part in shown for part in ("[red]Working", "25%", "0:01:15"))
    else:
        assert shown == ""
