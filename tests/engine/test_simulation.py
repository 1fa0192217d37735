import numpy as np
import pytest

from ezdiffusion.engine.wiener import simulation


@pytest.mark.checked
@pytest.mark.parametrize("trials_per_call", [1, 7, 10, 25])
def test_the_trials_do_not_depend_on_how_many_one_call_makes(monkeypatch, trials_per_call):
    def simulated():
        rows = np.array([[drift, 1.2, 0.4, 0.5, 1.0, 0.2, 0.1, 0] for drift in (-3, 0, 3)])
        rt = np.full(30, np.nan)
        upper = np.zeros(30, bool)
        simulation.simulate(np.random.default_rng(1), rows, rt, upper)
        return rt.tolist(), upper.tolist()

    at_once = simulated()
    monkeypatch.setattr(simulation, "TRIALS_PER_CALL", trials_per_call)
    assert simulated() == at_once
