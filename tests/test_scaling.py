"""What sets a column's centre and scale, and what does not."""

import numpy as np
import pytest

from obtrees.core.scaling import fit_scaling

COLUMNS = {
    "bell": lambda rng, n: rng.normal(size=n),
    "ages": lambda rng, n: rng.integers(18, 80, size=n),
    "grades": lambda rng, n: rng.integers(1, 6, size=n),
    "yes or no": lambda rng, n: rng.random(n) < 0.3,
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "often zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.3),
}


def measured(column):
    scaling = fit_scaling(np.asarray(column, dtype=float)[:, None])
    return np.concatenate([scaling.center, scaling.scale, scaling.spread])


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("codes", [[-999], [9999999], [-999, -998, -997], [-999, 9999, 9999999]])
@pytest.mark.parametrize("share", [0.02, 0.1, 0.4])
def test_codes_set_neither_the_centre_nor_the_scale(kind, codes, share):
    data = COLUMNS[kind](np.random.default_rng(0), round(1000 * (1 - share)))
    coded = np.append(data, np.resize(codes, round(1000 * share)))
    np.testing.assert_allclose(measured(coded), measured(data))


@pytest.mark.parametrize("share", [0.002, 0.04, 0.3, 0.5, 0.9])
def test_the_scale_of_a_flag_is_its_step(share):
    assert measured(999 * (np.arange(1000) < 1000 * share))[1] == 999


def test_a_few_faint_values_do_not_make_codes_of_a_sparse_columns_others():
    assert measured(np.repeat([0, 2, 255], [960, 10, 30]))[1] > 200


@pytest.mark.parametrize("decimals", [1, 10])
def test_a_distant_cluster_of_measurements_is_no_code(decimals):
    column = np.random.default_rng(0).normal(size=1000) + 1000 * (np.arange(1000) < 300)
    assert measured(column.round(decimals))[1] > 500


@pytest.mark.parametrize("factor", [1e-200, 1e-3, 1e200])
def test_the_scaling_follows_the_units(factor):
    column = np.append(np.random.default_rng(0).normal(size=800), np.full(200, -999))
    np.testing.assert_allclose(measured(factor * (column + 7)) / factor, np.add(measured(column), [7, 0, 0]))
